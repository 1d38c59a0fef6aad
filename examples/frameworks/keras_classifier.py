"""Trains a classifier with Keras on a folder of images with one subfolder per class.

python examples/frameworks/keras_classifier.py FOLDER
"""

import sys

import keras

import cedar_engine as ce
from cedar_engine import image
from cedar_engine.tensorflow import as_dataset


def main(folder: str) -> None:
    images = ce.image_folder(folder, seed=42)
    decode = [image.decode(), image.resize([16, 16]), image.to_float()]
    train = images.split("train", 0.2).shuffle().map(*decode, image.random_flip()).batch(8)
    validation = images.split("validation", 0.2).map(*decode).batch(8)

    keras.utils.set_random_seed(0)
    with train.loader() as train_loader, validation.loader() as validation_loader:
        model = keras.Sequential(
            [
                keras.layers.Rescaling(2, offset=-1),
                keras.layers.Flatten(),
                keras.layers.Dense(len(train_loader.classes), activation="softmax"),
            ]
        )
        model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
        model.fit(
            as_dataset(train_loader, x="image", y="label"),
            validation_data=as_dataset(validation_loader, x="image", y="label"),
            epochs=10,
            shuffle=False,  # The pipeline shuffles.
            verbose=2,
        )


if __name__ == "__main__":
    main(sys.argv[1])
