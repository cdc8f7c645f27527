# The node's defaults. Pass a file like this one as params_file:=... to change some.
/**:
  ros__parameters:
    # Whose messages to read: native, autoware or nav2.
    stack: "native"
    # realtime, open, or the path of a checkpoint.
    weights: "realtime"
    # auto, cpu, cuda or cuda:N. auto takes CUDA if there is one.
    device: "auto"
    # CPU threads that compute forecasts.
    threads: 2
    # The tracker's topic. Empty for the stack's usual one.
    objects_topic: ""
    # The traffic lights' topic. Empty for the usual one.
    lights_topic: ""
    # The semantic or Lanelet2 map's topic. Empty for the usual one.
    vector_map_topic: ""
    # The occupancy map's topic. Empty for the usual one.
    grid_map_topic: ""
    # A .geojson, .osm or map_server .yaml map, read instead of the topics.
    map_file: ""
    # For an .osm file: 'latitude,longitude' of the point (0, 0).
    map_origin: ""
    # The fixed frame of the map and of every output.
    map_frame: "map"
    # The odometry frame, whose motion in the map is correction.
    odom_frame: "odom"
    # The robot's frame. The output window follows it.
    robot_frame: "base_link"
    # '[[x, y], ...]' in metres, as in Nav2. Empty for the stack's usual.
    robot_footprint: ""
    # How long objects wait for their transform.
    transform_wait_s: 0.2
    # Silence after which the outputs turn unknown.
    stale_after_s: 1.2
    # Pedestrians not begun by then get a constant-velocity spread.
    budget_s: 0.1
    # The side of the output grids.
    window_size_m: 128.0
    # How far ahead ~/occupancy looks.
    occupancy_horizon_s: 3.0
    # Multiples of 0.2 s that each get a grid, such as ~/occupancy_at_3s.
    horizons_s: [1.0, 3.0, 5.0, 10.0]
    # nav2: how far ahead ~/costmap looks.
    costmap_horizon_s: 3.0
    # nav2: the class_id values of pedestrians.
    pedestrian_classes: ["pedestrian", "person", "human"]
    # nav2: the class_id values of cyclists.
    cyclist_classes: ["cyclist", "bicycle", "motorcycle"]
    # nav2: the class_id values of vehicles.
    vehicle_classes: ["vehicle", "car", "truck", "bus", "trailer"]
    # autoware: publish to the planner, not on ~/objects.
    take_over: false
    # autoware: where the stock predictor was moved to.
    stock_topic: "/perception/object_recognition/stock_objects"
    # autoware: how long after the input to wait for the stock predictor.
    stock_wait_s: 0.08
