from dataclasses import replace

from heptare.inputs.frames import as_frame, read_frames
from support.site import CHECKOUT
from support.tables import read


def test_a_saved_frame_keeps_the_arms_that_the_scheduler_started_under_their_first_key():
    measurements = read(CHECKOUT / "tests/samples/format-2")
    design = replace(measurements.design, scheduler_started=measurements.design.arms[-1:])
    frame = as_frame(replace(measurements, design=design))
    assert frame.attrs["design"]["apart"] == design.scheduler_started
    loaded = read_frames([frame], None, by_input=False)
    assert loaded.design.scheduler_started == design.scheduler_started
