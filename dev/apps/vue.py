"""A Vue app with vue-router in history mode: every route gets the same empty shell, and the data comes as JSON."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from dev.apps.content import App, children, phrase_of, prose, type_of, with_etag
from dev.apps.installs import npm_file
from dev.web import Request, Response, serve

VUE, ROUTER = "vue@3.5.47", "vue-router@5.5.1"
SHELL = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>Catalogue</title>
<script defer src="/vendor/vue.js"></script>
<script defer src="/vendor/vue-router.js"></script>
<script defer src="/vendor/app.js"></script></head>
<body><div id="app"></div></body></html>"""
SCRIPT = """
const Item = {
  props: {id: {default: "0"}},
  data: () => ({item: null}),
  watch: {id: {immediate: true, async handler(id) {
    this.item = await (await fetch(`/api/items/${id}`)).json()
    document.title = this.item.name
  }}},
  template: `
    <article v-if="item">
      <h1>{{ item.name }}</h1><img src="/logo.svg" alt=""><p>{{ item.phrase }}.</p><p>{{ item.text }}</p>
      <ul><li v-for="id in item.related"><router-link :to="'/items/' + id">Item {{ id }}</router-link></li></ul>
    </article>
    <p v-else>Loading...</p>`,
}
const routes = [{path: "/", component: Item}, {path: "/items/:id", component: Item, props: true}]
Vue.createApp({template: `<nav><router-link to="/">Catalogue</router-link></nav><main><router-view/></main>`})
  .use(VueRouter.createRouter({history: VueRouter.createWebHistory(), routes}))
  .mount("#app")
"""
LOGO = '<svg xmlns="http://www.w3.org/2000/svg" width="16" height="16"><circle cx="8" cy="8" r="8"/></svg>'


@contextmanager
def vue_app(host: str = "127.0.0.1", pages: int = 12, api_wait: float = 0.0) -> Iterator[App]:
    """The pages are / and /items/1 and so on. The API answers after `api_wait` seconds."""
    files: dict[str, bytes | str] = {
        "/vendor/vue.js": npm_file(VUE, "dist/vue.global.prod.js"),
        "/vendor/vue-router.js": npm_file(ROUTER, "dist/vue-router.global.prod.js"),
        "/vendor/app.js": SCRIPT,
        "/logo.svg": LOGO,
        "/robots.txt": "User-agent: *\nAllow: /\n",
    }
    items: dict[str, str] = {}

    def write(url: str, phrase: str) -> None:
        number = numbers[url]
        item = {"name": f"Item {number}", "phrase": phrase, "text": prose(host, number)}
        items[f"/api/items/{number}"] = json.dumps(item | {"related": list(children(number, pages))})

    def answer(request: Request) -> Response:
        path = request.path.partition("?")[0]
        if path in items:
            response = with_etag(request, items[path], "application/json")
            response.wait = api_wait
            return response
        if path.startswith("/api/"):
            return Response("{}", 404, {"Content-Type": "application/json"})
        return with_etag(request, files.get(path, SHELL), type_of(path if path in files else "/"))

    with serve({host: answer}) as web:
        numbers = {web.url(f"/items/{number}" if number else "/"): number for number in range(pages)}
        app = App(web.url(), {}, web.log, write)
        for url, number in numbers.items():
            app.change(url, phrase_of(host, number))
        yield app
