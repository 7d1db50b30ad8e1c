from flask import Blueprint, Flask
from shop import look_up

app, admin = Flask(__name__), Blueprint("admin", __name__, url_prefix="/admin")


@app.get("/orders/<number>")
def order(number):
    return look_up()


@admin.get("/stock")
def stock():
    return look_up()


app.register_blueprint(admin)
