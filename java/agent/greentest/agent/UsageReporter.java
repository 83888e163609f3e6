package greentest.agent;

import greentest.protocol.Channel;
import greentest.protocol.Message;
import greentest.protocol.Reply;
import greentest.protocol.Scope;
import greentest.protocol.UsageEvent;
import greentest.usage.Contexts;
import greentest.usage.JvmState;
import greentest.usage.Libraries;
import greentest.usage.Outside;
import greentest.usage.Statics;
import greentest.usage.ThreadState;
import greentest.usage.UsageLog;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/**
 * Sends the {@code UsageLog} to greentest whenever a class starts or ends, so that greentest knows which classes each
 * event belongs to.
 */
final class UsageReporter {
    /** Null if nothing is recorded. */
    private final Channel channel;

    UsageReporter(Channel channel) {
        this.channel = channel;
    }

    /** Opens the channel, without recording its FIFOs as inputs. */
    static Channel connect(File folder) throws IOException {
        ThreadState thread = ThreadState.current();
        thread.isInAgent = true;
        try {
            return new Channel(folder);
        } finally {
            thread.isInAgent = false;
        }
    }

    /**
     * Sends the events so far, and the scopes in which tests have left state. {@code isIdle} says that no class is
     * still running.
     */
    void sendLog(boolean isIdle) throws IOException {
        if (channel == null) {
            return;
        }
        ThreadState thread = ThreadState.current();
        thread.isInAgent = true;
        try {
            boolean ranCode = false;
            for (UsageEvent event : UsageLog.take()) {
                ranCode |= event.isHits();
                channel.queue(event);
            }
            for (String context : Contexts.changed(isIdle)) {
                channel.queue(UsageEvent.scopeChanged(context));
            }
            for (String scope : JvmState.changed()) {
                channel.queue(UsageEvent.scopeChanged(scope));
            }
            if (ranCode && Libraries.haveChanged()) {
                channel.queue(UsageEvent.scopeChanged(Scope.LIBRARY_STATE));
            }
            // Compare only the static fields that the executed code can reach. greentest knows them from the
            // bytecode.
            for (String field : ranCode ? reachableStatics() : new ArrayList<String>()) {
                if (Statics.hasChanged(field)) {
                    channel.queue(UsageEvent.scopeChanged(Scope.field(field)));
                }
            }
        } catch (RuntimeException | LinkageError e) {
            channel.queue(UsageEvent.incomplete("recording failed (" + e + ")"));
        } finally {
            thread.isInAgent = false;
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
            Contexts.loads(Scope.context(number));
        } else if (channel != null) {
            Contexts.loaded(Scope.context(number));
        }
    }

    private List<String> reachableStatics() throws IOException {
        return ((Reply.StaticFields) channel.ask(Message.whichStatics())).names;
    }
}
