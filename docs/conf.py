project = "swarmlearn"
copyright = "2027, the swarmlearn developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
default_role = "py:obj"
myst_heading_anchors = 3
napoleon_use_ivar = True
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {"members": True}


def _skip_borrowed(app, what, name, member, skip, options):
    """Leave out what scikit-learn and pydantic add, whose docstrings point into their own sites."""
    return skip or name.endswith("_request") or name in ("get_metadata_routing", "model_config")


def setup(app):
    app.connect("autodoc-skip-member", _skip_borrowed)
