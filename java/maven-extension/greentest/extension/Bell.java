package greentest.extension;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.util.Timer;
import java.util.TimerTask;
import java.util.concurrent.TimeUnit;

/** The FIFO through which greentest wakes a resident Maven. If nobody rings, the JVM exits. */
final class Bell {
    private static final long LOOK_EVERY_SECONDS = 5;

    private final File fifo;
    private final long idleSeconds;
    private RandomAccessFile rings;

    Bell(File fifo, long idleSeconds) {
        this.fifo = fifo;
        this.idleSeconds = idleSeconds;
    }

    /** From now on a ring is kept until it is waited for. */
    void connect() throws IOException {
        // For writing too, so that it neither blocks nor ends for want of a writer.
        rings = new RandomAccessFile(fifo, "rw");
    }

    void await() throws IOException {
        long deadline = System.currentTimeMillis() + TimeUnit.SECONDS.toMillis(idleSeconds);
        long period = TimeUnit.SECONDS.toMillis(Math.min(idleSeconds, LOOK_EVERY_SECONDS));
        File project = new File(System.getProperty("user.dir"));
        Timer timer = new Timer("greentest", true);
        timer.schedule(new TimerTask() {
            @Override
            public void run() {
                if (System.currentTimeMillis() >= deadline || !fifo.exists() || !project.exists()) {
                    System.exit(0);
                }
            }
        }, period, period);
        rings.readByte();
        timer.cancel();
    }
}
