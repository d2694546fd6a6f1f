"""People as the toy model sees them: eight bands of colour."""

import numpy as np
from PIL import Image


def outfit(person, camera, shot=0, cast=0):
    """With `cast`, each camera shifts every band's colour in its own way, by up to that much."""
    bands = np.random.default_rng(person).integers(60, 195, (8, 1, 3))
    noise = np.random.default_rng([person, camera, shot]).integers(-6, 7, (8, 1, 3))
    shift = np.random.default_rng([camera, 0]).choice([-cast, cast], (8, 1, 3))
    pixels = (bands + noise + shift).clip(0, 255).astype(np.uint8)
    return Image.fromarray(pixels).resize((16, 32), Image.Resampling.NEAREST)


def wardrobe(folder, people, name="c{camera}_{shot}.png", cameras=(1, 2), shots=2, cast=0):
    """Write a folder for each person, and return the folder that holds them."""
    for person in people:
        (folder / str(person)).mkdir(parents=True)
        for camera in cameras:
            for shot in range(shots):
                file = name.format(person=person, camera=camera, shot=shot)
                outfit(person, camera, shot, cast).save(folder / str(person) / file)
    return folder


def ids_by_person(store):
    """The ids of each person's items, in a store that was filled from a wardrobe."""
    ids = {}
    for item in store.items():
        ids.setdefault(int(item.source.split("/")[-2]), []).append(item.id)
    return ids
