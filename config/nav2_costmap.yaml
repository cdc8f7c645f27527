# Merge this into your Nav2 parameters. docs/nav2.md explains each line.
local_costmap:
  local_costmap:
    ros__parameters:
      rolling_window: true  # in a costmap that does not roll, a StaticLayer resizes the whole
      trinary_costmap: false  # or graded costs become free space
      use_maximum: true  # or the pedestrian layer's zeros erase walls
      lethal_cost_threshold: 100
      # Keep your own layers, and put the pedestrians last.
      plugins: ["obstacle_layer", "inflation_layer", "pedestrian_layer"]
      obstacle_layer:
        plugin: "nav2_costmap_2d::ObstacleLayer"
      inflation_layer:
        plugin: "nav2_costmap_2d::InflationLayer"
      pedestrian_layer:
        plugin: "nav2_costmap_2d::StaticLayer"
        map_topic: /drfnet/costmap
        map_subscribe_transient_local: true
        subscribe_to_updates: false
