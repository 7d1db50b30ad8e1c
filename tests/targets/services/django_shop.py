from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import include, path
from shop import look_up


def order(request, number):
    return HttpResponse(look_up())


def stock(request):
    return HttpResponse(look_up())


settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], SECRET_KEY="none")
urlpatterns = [path("orders/<number>", order), path("admin/", include([path("stock", stock)]))]
app, asgi_app = get_wsgi_application(), get_asgi_application()
