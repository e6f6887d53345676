"""Loaded into a test's server: an authorizer that denies what a header names, and a list of the routes."""

from jupyter_server.auth import Authorizer
from jupyter_server.base.handlers import APIHandler
from tornado import web


class DenyingAuthorizer(Authorizer):
    def is_authorized(self, handler, user, action, resource):
        return handler.request.headers.get("X-Deny") not in ("all", f"{action}:{resource}")


class RoutesHandler(APIHandler):
    @web.authenticated
    def get(self):
        self.finish({"routes": list(_routes(self.application.default_router))})


def _routes(router):
    for rule in router.rules:
        if hasattr(rule.target, "rules"):
            yield from _routes(rule.target)
        elif getattr(rule.target, "__module__", "").startswith("jupyter_wes"):
            for method in rule.target.SUPPORTED_METHODS:
                if getattr(rule.target, method.lower()) is not getattr(APIHandler, method.lower()):
                    yield method, rule.matcher.regex.pattern.removesuffix("$").removeprefix("/")


def _jupyter_server_extension_points():
    return [{"module": __name__}]


def _load_jupyter_server_extension(app):
    app.web_app.add_handlers(".*$", [("/probe/routes", RoutesHandler)])
