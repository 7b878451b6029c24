"""A page's main content: what is left without menus, side bars, footers and banners."""
