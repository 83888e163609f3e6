package greentest.agent;

import greentest.protocol.Channel;
import greentest.protocol.Message;
import greentest.protocol.Reply;
import greentest.protocol.Scope;
import greentest.protocol.UsageEvent;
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
            for (UsageEvent event : Trail.take()) {
                ranCode |= event.isHits();
                channel.queue(event);
            }
            for (String context : Contexts.filled(isIdle)) {
                channel.queue(UsageEvent.scopeChanged(context));
            }
            for (String scope : JvmState.filled()) {
                channel.queue(UsageEvent.scopeChanged(scope));
            }
            if (ranCode && Libraries.wereFilled()) {
                channel.queue(UsageEvent.scopeChanged(Scope.LIBRARY_STATE));
            }
            // greentest has read the bytecode, and knows which fields that code can reach.
            for (String field : ranCode ? reachableStatics() : new ArrayList<String>()) {
                if (Statics.wasFilled(field)) {
                    channel.queue(UsageEvent.scopeChanged(Scope.field(field)));
                }
            }
        } catch (RuntimeException | LinkageError e) {
            channel.queue(UsageEvent.incomplete("recording failed (" + e + ")"));
        } finally {
            thread.isOurs = false;
        }
    }

    void classStarts() {
        if (channel != null) {
            Outside.noteLeftOpen();
        }
    }

    void usesContext(int number) {
        if (channel != null) {
            Contexts.used(Scope.context(number));
        }
    }

    void loadsContext(int number, boolean starts) {
        if (channel != null && starts) {
            Trail.open(Scope.context(number));
        } else if (channel != null) {
            Contexts.loaded(Scope.context(number));
        }
    }

    private List<String> reachableStatics() throws IOException {
        return ((Reply.StaticFields) channel.ask(Message.whichStatics())).names;
    }
}
