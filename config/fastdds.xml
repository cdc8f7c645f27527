<?xml version="1.0" encoding="UTF-8"?>
<!-- Room in shared memory for a crowd's messages. See docs/speed.md. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>roomy</transport_id>
      <type>SHM</type>
      <segment_size>8388608</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="drfnet" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>roomy</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
