"""An image of classes for each image: semantic segmentation."""
