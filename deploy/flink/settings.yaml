# What a Flink cluster needs in its config.yaml to run Shardsmith well.

# To outlive a TaskManager. Without a strategy, Flink fails the job at the first loss.
restart-strategy.type: fixed-delay
restart-strategy.fixed-delay.attempts: 3
restart-strategy.fixed-delay.delay: 3s
heartbeat.interval: 2000
heartbeat.timeout: 20000

# A restart then runs every step again, so staged files can be deleted as soon as they are used.
jobmanager.execution.failover-strategy: full

# Each reader of a step's result takes this many network buffers. With the default of 512, a
# TaskManager of the default size has room for seven, and a build with --join needs more.
taskmanager.network.sort-shuffle.min-buffers: 64

# With Beam's jars in Flink's lib/, this lets Python workers live on from stage to stage.
classloader.resolve-order: parent-first

# Java only passes bytes to Python, so its optimizing compiler costs far more time than it saves.
# Those bytes are compressed already. Leave these out on a cluster that also runs Java jobs.
env.java.opts.taskmanager: -XX:TieredStopAtLevel=1
env.java.opts.jobmanager: -XX:TieredStopAtLevel=1
taskmanager.network.compression.codec: NONE
