<!-- A planar two-link arm, to the figures of DeepMind Control's reacher (Tassa et al., 2018). -->
<mujoco model="reacher">
  <option timestep="0.02"/>

  <default>
    <joint type="hinge" axis="0 0 1" damping="0.01"/>
    <geom contype="0" conaffinity="0"/>
    <motor gear="0.05" ctrllimited="true" ctrlrange="-1 1"/>
  </default>

  <worldbody>
    <camera name="overhead" pos="0 0 0.75"/>
    <!-- Raised, so that the target never hides the arm. -->
    <body name="arm" pos="0 0 0.05">
      <joint name="shoulder" limited="false"/>
      <geom type="capsule" fromto="0 0 0 0.12 0 0" size="0.01" rgba="0.3 0.5 1 1"/>
      <body name="hand" pos="0.12 0 0">
        <joint name="wrist" limited="true" range="-160 160"/>
        <geom type="capsule" fromto="0 0 0 0.12 0 0" size="0.01" rgba="0.3 1 0.5 1"/>
        <site name="finger" pos="0.12 0 0"/>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="shoulder" joint="shoulder"/>
    <motor name="wrist" joint="wrist"/>
  </actuator>
</mujoco>
