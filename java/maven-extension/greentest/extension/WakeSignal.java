package greentest.extension;

import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.util.Timer;
import java.util.TimerTask;
import java.util.concurrent.TimeUnit;

/**
 * The FIFO through which greentest wakes a resident Maven. The JVM exits if no signal comes within the idle time, or
 * if the FIFO or the project is deleted.
 */
final class WakeSignal {
    private static final long CHECK_INTERVAL_SECONDS = 5;

    private final File fifo;
    private final long idleSeconds;
    private RandomAccessFile signals;

    WakeSignal(File fifo, long idleSeconds) {
        this.fifo = fifo;
        this.idleSeconds = idleSeconds;
    }

    /** Opens the FIFO. From then on, a signal is kept until {@code await} reads it. */
    void connect() throws IOException {
        // Opened for writing too, so that opening does not block and reading does not end when there is no other
        // writer.
        signals = new RandomAccessFile(fifo, "rw");
    }

    void await() throws IOException {
        long deadline = System.currentTimeMillis() + TimeUnit.SECONDS.toMillis(idleSeconds);
        long period = TimeUnit.SECONDS.toMillis(Math.min(idleSeconds, CHECK_INTERVAL_SECONDS));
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
        signals.readByte();
        timer.cancel();
    }
}
