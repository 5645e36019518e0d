"""A line fitted the TensorFlow 1 way: placeholders, a variable scope and a session."""
import numpy as np
import tensorflow as tf


class Line:
    def __init__(self):
        self.x = tf.placeholder(tf.float32, [None])
        self.y = tf.placeholder(tf.float32, [None])
        with tf.variable_scope("line"):
            slope = tf.get_variable("slope", [], initializer=tf.zeros_initializer())
        # Mean squared error.
        self.loss = tf.reduce_mean(tf.squared_difference(slope * self.x, self.y))
        self.train_op = tf.train.RMSPropOptimizer(0.1).minimize(self.loss)
        self.sess = tf.Session()
        self.sess.run(tf.global_variables_initializer())

    def fit(self, x, y):
        _, loss = self.sess.run([self.train_op, self.loss], {self.x: x, self.y: y})
        return loss


line = Line()
x = np.linspace(0, 1, 20)
print([round(float(line.fit(x, 3 * x)), 4) for _ in range(5)])
