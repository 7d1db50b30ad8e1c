import asyncio

from fastapi import APIRouter, FastAPI
from shop import look_up
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

app, admin = FastAPI(), APIRouter()


@app.get("/orders/{number}")
async def order(number):
    look_up()
    await asyncio.sleep(0.02)
    return look_up()


@admin.get("/stock")
def stock():
    return look_up()


async def plain_order(request):
    return PlainTextResponse(look_up())


def plain_stock(request):
    return PlainTextResponse(look_up())


app.include_router(admin, prefix="/admin")
plain_app = Starlette(
    routes=[Route("/orders/{number}", plain_order), Route("/admin/stock", plain_stock)]
)
