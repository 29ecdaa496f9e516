"""The files of labelling tools: Label Studio and doccano."""
