"""Sphinx's settings; scripts/docs builds the site."""

project = html_title = "gshmem"
extensions = ["myst_parser"]
myst_heading_anchors = 3
html_theme = "furo"
html_show_copyright = html_copy_source = html_use_index = False
