"""Writing the core's tracks as keyframes, shape keys and caches, and removing those again.

These terms are used throughout:

    layer       a bake's action on top of the NLA, over the artist's animation (layer.py)
    base pose   the values that baked channels had before the bake (base_pose.py)
    result      a generated object that shows a bake in place of its source (generated.py)
    parked      a result that has outlived Clear, hidden and without its bake
    baseline    a record of a bake as it was made, to tell what the artist has changed since
    set aside   muted while a new bake is made, and unmuted if that fails
    retired     removed for good, except for what the artist has changed or uses
    replica     a plain copy of objects that game engines can play (replica/)
"""
