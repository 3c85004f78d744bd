"""Laws that keep or erase detections, and the images made from them."""
