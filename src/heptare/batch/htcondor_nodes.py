"""Which of HTCondor's nodes take jobs now."""

from typing import Any

from heptare.core.spec import Batch


def why_closed(slots: list[Any], request: Batch) -> dict[str, str]:
    """For each node that the plan allows, why it takes no jobs; "" if it does."""
    by_node: dict[str, list[Any]] = {}
    for slot in slots:
        by_node.setdefault(slot["Machine"], []).append(slot)
    by_short_name = {name.partition(".")[0]: its for name, its in by_node.items()}
    chosen = {name: by_node.get(name) or by_short_name.get(name, []) for name in request.nodes}

    wanted = request.node_types or ([] if request.nodes else ["true"])
    any_type = " || ".join(f"({term})" for term in wanted) or "false"
    requirements = f"({request.settings.get('requirements', 'true')}) && ({any_type})"
    for name, its in sorted(by_node.items()):
        if name.partition(".")[0] not in chosen and any(_meets(slot, requirements) for slot in its):
            chosen[name] = its
    return {name: _reason(its) for name, its in chosen.items()}


def _meets(slot: Any, requirements: str) -> bool:
    import classad2

    return bool(slot.matches(classad2.ClassAd({"Requirements": classad2.ExprTree(requirements)})))


def _reason(slots: list[Any]) -> str:
    if not slots:
        return "it is not in the pool"
    for slot in slots:
        # condor_defrag drains a node in order to make room for a job that needs all of it.
        is_defrag = "defrag" in str(slot.get("DrainReason", "")).lower()
        if (slot.get("Draining") is True or slot.get("State") == "Drained") and not is_defrag:
            return f"drained: {slot['DrainReason']}" if "DrainReason" in slot else "drained"
    if all(slot.get("Offline") is True for slot in slots):
        return "offline"
    if all(slot.get("State") == "Owner" for slot in slots):
        return "its START expression is false"
    return ""
