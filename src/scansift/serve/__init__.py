"""The servers: the review page, HTTP uploads and a DICOM receiver."""
