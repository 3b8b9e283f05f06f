"""logitd's own routes, as against other servers' protocols, under their headings in OpenAPI."""

from logitd.server import exports, inspection, models, monitoring, releases, scoring, training
from logitd.server.routing import Route

GROUPS: dict[str, list[Route]] = {
    "scoring": scoring.routes,
    "training": training.routes + inspection.routes,
    "models": models.routes,
    "releases": releases.routes + exports.routes,
    "monitoring": monitoring.routes,
}
