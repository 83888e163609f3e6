package greentest.agent;

import greentest.usage.ThreadState;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;

/**
 * Enforces {@code --test-timeout}. A test that runs too long is reported as timed out, and its thread is
 * interrupted. If the test then fails, Surefire goes on as after any failure. If the test goes on running, or
 * passes, the JVM is ended, since Surefire has to fail too.
 *
 * <p>The lock on the {@link Fork} guards every field.
 */
final class Watchdog extends Thread {
    private static final long TICK_MILLIS = 100;
    /** How long an interrupted test gets to fail. */
    private static final long GRACE_MILLIS = 3000;

    private static final class RunningTest {
        final TestName name;
        long deadline;
        boolean hasTimedOut;

        RunningTest(TestName name, long deadline) {
            this.name = name;
            this.deadline = deadline;
        }
    }

    private final Fork fork;
    private final long timeoutMillis;
    private final Map<Thread, RunningTest> tests = new HashMap<>();
    /** Milliseconds, counted in ticks so that the time for which Ctrl-Z suspends the JVM is left out. */
    private long now;
    /** When, and on which thread, a class or a test last started or ended. */
    private long lastProgress;
    private Thread lastThread;

    Watchdog(Fork fork, long timeoutMillis) {
        super("greentest-watchdog");
        setDaemon(true);
        this.fork = fork;
        this.timeoutMillis = timeoutMillis;
    }

    void noteProgress() {
        lastProgress = now;
        lastThread = Thread.currentThread();
    }

    void classEnds() {
        noteProgress();
        // Forget any test whose end was never reported, or it would time out in a later class.
        tests.remove(Thread.currentThread());
    }

    void testStarts(TestName name) {
        noteProgress();
        tests.put(Thread.currentThread(), new RunningTest(name, now + timeoutMillis));
    }

    /** Notes that this thread's test has ended. Returns whether the test has been reported as timed out. */
    boolean testEnds(boolean hasFailed) throws IOException {
        noteProgress();
        RunningTest test = tests.remove(Thread.currentThread());
        if (test == null || !test.hasTimedOut) {
            return false;
        }
        if (!hasFailed) {
            fork.halt();
        }
        // Clear the interrupt, which would otherwise fail the next test.
        Thread.interrupted();
        return true;
    }

    @Override
    public void run() {
        ThreadState.current().isInAgent = true;
        while (true) {
            try {
                Thread.sleep(TICK_MILLIS);
                synchronized (fork) {
                    tick();
                }
            } catch (InterruptedException e) {
                // A test has interrupted every thread. Go on, since later tests may hang.
            } catch (IOException e) {
                return;
            }
        }
    }

    private void tick() throws IOException {
        now += TICK_MILLIS;
        if (!fork.isIdle() && tests.isEmpty() && now > lastProgress + timeoutMillis) {
            // A class hangs outside its tests, as in its set-up.
            fork.classesTimedOut(stackOf(lastThread));
            fork.halt();
        }
        for (Map.Entry<Thread, RunningTest> entry : tests.entrySet()) {
            RunningTest test = entry.getValue();
            if (now > test.deadline && test.hasTimedOut) {
                fork.halt();
            } else if (now > test.deadline) {
                test.hasTimedOut = true;
                test.deadline = now + GRACE_MILLIS;
                fork.testTimedOut(test.name, stackOf(entry.getKey()));
                entry.getKey().interrupt();
            }
        }
    }

    private static String stackOf(Thread thread) {
        StringBuilder frames = new StringBuilder();
        for (StackTraceElement frame : thread.getStackTrace()) {
            frames.append("\tat ").append(frame).append('\n');
        }
        return frames.toString();
    }
}
