"""The plots of the pages and reports. Python says what a plot shows, and uPlot draws it in the browser."""
