"""Pixels in and out: encodings, images, videos, bags and drawing."""
