"""The drfnet node, and optionally a bag to feed it and RViz to watch it."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

# Each sets the node's parameter of that name. One left empty defers to the parameter file.
PARAMETERS = {
    "stack": "Whose messages to read: native, autoware or nav2.",
    "objects_topic": "The tracker's topic.",
    "lights_topic": "The traffic lights' topic.",
    "vector_map_topic": "The semantic or Lanelet2 map's topic.",
    "grid_map_topic": "The occupancy map's topic.",
    "map_file": "A .geojson, .osm or map_server .yaml map, read instead of the topics.",
    "map_frame": "The fixed frame.",
    "weights": "realtime, open, or the path of a checkpoint.",
    "device": "auto, cpu, cuda or cuda:N.",
}
SWITCHES = {
    "take_over": "autoware: true to publish to the planner in the stock predictor's place.",
    "use_sim_time": "true to follow /clock. With a bag, that is the default.",
}
OTHERS = {
    "params_file": "A YAML file whose parameters replace those of config/drfnet.yaml.",
    "bag": "A bag to play to the node.",
    "rviz": "true to open RViz.",
}


def _switch(name: str, text: str) -> bool:
    if text.lower() not in ("", "true", "false"):
        raise ValueError(f"{name} is {text!r}: use true or false")
    return text.lower() == "true"


def _nodes(context: LaunchContext) -> list[Node]:
    given = {n: LaunchConfiguration(n).perform(context) for n in PARAMETERS | SWITCHES | OTHERS}
    config = Path(get_package_share_directory("drfnet_ros"), "config")
    overrides: dict[str, str | bool] = {name: given[name] for name in PARAMETERS if given[name]}
    overrides |= {name: _switch(name, given[name]) for name in SWITCHES if given[name]}
    if given["bag"]:
        overrides.setdefault("use_sim_time", True)
    files = [config / "drfnet.yaml"]
    if given["params_file"]:
        files.append(Path(given["params_file"]).expanduser())
        if not files[-1].is_file():  # launch_ros would only warn, and run on the defaults
            raise FileNotFoundError(f"params_file {files[-1]} does not exist")

    drfnet = {"package": "drfnet_ros", "executable": "drfnet", "output": "screen"}
    # Nav2 keeps the last costmap for ever, and only a running node can clear it.
    restarts = {"respawn": True, "respawn_delay": 1.0}
    parameters = [*map(str, files), *filter(None, [overrides])]
    nodes = [Node(**drfnet, **restarts, arguments=["node"], parameters=parameters)]
    if given["bag"]:
        bag = str(Path(given["bag"]).expanduser())
        nodes.append(Node(**drfnet, arguments=["play", bag, "--clock", "--wait", "120"]))
    if _switch("rviz", given["rviz"]):
        view = ["-d", str(config / "drfnet.rviz"), "-f", given["map_frame"] or "map"]
        clock = [{"use_sim_time": overrides.get("use_sim_time", False)}]
        nodes.append(Node(package="rviz2", executable="rviz2", arguments=view, parameters=clock))
    return nodes


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in (PARAMETERS | SWITCHES | OTHERS).items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_nodes)])
