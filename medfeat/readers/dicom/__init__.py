"""DICOM as hospitals export it: finding files, assembling series, and placing masks."""
