"""Detection and segmentation datasets: finds each image's annotations, and reads them.

Pascal VOC, YOLO and masks have a file for each image, which List pairs with it by name. COCO and
tables of boxes have one file for all, which a worker streams and regroups by image. Either way a
record gets `image`, `path`, and `objects` or `mask`, which Admit then checks against the pixels.
"""
