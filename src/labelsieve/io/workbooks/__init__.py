"""Reading a sheet, and editing a workbook in place of rebuilding it."""
