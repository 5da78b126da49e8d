<?xml version="1.0" encoding="UTF-8"?>
<!-- For a process that publishes raw frames: export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/this/file.
     Fast DDS's own shared-memory segment is 0.5 MB, so parts of a larger frame are lost and must be sent again. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shm</transport_id>
      <type>SHM</type>
      <segment_size>134217728</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>large_shm</transport_id></userTransports>
    </rtps>
  </participant>
</profiles>
