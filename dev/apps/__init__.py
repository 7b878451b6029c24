"""Real apps on loopback addresses, to check rendering, logins and archives on.

with vue_app("127.0.0.1", pages=10) as app:
    texts = crawl(app.url)
    assert all(phrase in texts[url] for url, phrase in app.pages.items())

The first use fetches what an app needs into .services/, with npm or pip.
"""
