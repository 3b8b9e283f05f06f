"""A typed async FastAPI route in front of a scikit-learn text pipeline."""

import os
from pathlib import Path

import joblib
import sklearn
from fastapi import FastAPI
from pydantic import BaseModel

from benchmarks.peers.fastapi_service import Score


class Message(BaseModel):
    """A row."""

    text: str


class Request(BaseModel):
    """A body."""

    features: Message


sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
pipeline, app = joblib.load(Path(os.environ["MODELS"], "pipeline.joblib")), FastAPI(openapi_url=None)
app.get("/readyz")(lambda: None)


@app.post("/models/tweets/predict_proba")
async def one(request: Request) -> Score:
    """Score a message."""
    return Score(probability=pipeline.predict_proba([request.features.text])[0, 1])
