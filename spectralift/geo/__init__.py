"""Places on a map: grids, areas, polygons, and the one way in which GDAL is called."""
