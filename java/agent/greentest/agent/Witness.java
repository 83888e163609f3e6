package greentest.agent;

import greentest.shared.Channel;
import greentest.trail.Contexts;
import greentest.trail.JvmState;
import greentest.trail.Libraries;
import greentest.trail.Outside;
import greentest.trail.Reader;
import greentest.trail.Statics;
import greentest.trail.Trail;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Tells greentest the {@link Trail} whenever a class starts or ends, so that it knows whose it is. */
final class Witness {
    /** Null if nothing is recorded. */
    private final Channel channel;

    Witness(Channel channel) {
        this.channel = channel;
    }

    /** Opens the channel without its files' becoming anyone's inputs. */
    static Channel connect(File folder) throws IOException {
        Reader thread = Reader.current();
        thread.isOurs = true;
        try {
            return new Channel(folder);
        } finally {
            thread.isOurs = false;
        }
    }

    /** {@code isIdle} says that no class goes on running. */
    void testify(boolean isIdle) throws IOException {
        if (channel == null) {
            return;
        }
        Reader thread = Reader.current();
        thread.isOurs = true;
        try {
            boolean ranCode = false;
            for (String[] step : Trail.take()) {
                ranCode |= step[0].equals("hits");
                queue(step);
            }
            for (String context : Contexts.filled(isIdle)) {
                queue("fills", context);
            }
            for (String scope : JvmState.filled()) {
                queue("fills", scope);
            }
            if (ranCode && Libraries.wereFilled()) {
                queue("fills", Libraries.SCOPE);
            }
            // greentest has read the bytecode, and knows which fields that code can reach.
            for (String field : ranCode ? channel.ask("statics") : new ArrayList<String>()) {
                if (!field.isEmpty() && Statics.wasFilled(field)) {
                    queue("fills", "field " + field);
                }
            }
        } catch (RuntimeException | LinkageError e) {
            queue("blind", "recording failed (" + e + ")");
        } finally {
            thread.isOurs = false;
        }
    }

    void classStarts() {
        if (channel != null) {
            Outside.noteLeftOpen();
        }
    }

    void usesContext(String number) {
        if (channel != null) {
            Contexts.used("context " + number);
        }
    }

    void loadsContext(String number, boolean starts) {
        if (channel != null && starts) {
            Trail.open("context " + number);
        } else if (channel != null) {
            Contexts.loaded("context " + number);
        }
    }

    private void queue(String... step) throws IOException {
        List<String> message = new ArrayList<>(Arrays.asList(step));
        message.add(0, "trail");
        channel.queue(message.toArray(new String[0]));
    }
}
