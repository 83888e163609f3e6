package greentest.agent;

import greentest.protocol.Channel;
import greentest.protocol.Message;
import greentest.protocol.Message.CaseStatus;
import greentest.protocol.Message.ContextEvent;
import greentest.protocol.Reply;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.Constructor;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** This JVM as greentest hears of it: which classes start and end, and how their tests went. */
final class Fork {
    /** A class that is running. */
    private static final class Bracket {
        final String unit;
        /** What runs it and its siblings, or null if it could not have been stopped. */
        final Object runner;
        /** What the hook that closes it will be given. */
        final Object key;

        Bracket(String unit, Object runner, Object key) {
            this.unit = unit;
            this.runner = runner;
            this.key = key;
        }
    }

    final Output output = new Output();
    final boolean reorder;

    private final Channel channel;
    private final Witness witness;
    private final Map<String, Integer> ranks = new HashMap<>();
    private final List<Bracket> open = new ArrayList<>();
    private final Map<Object, Integer> contexts = new HashMap<>();
    private final Set<Object> configurationsSeen = Collections.newSetFromMap(new IdentityHashMap<>());
    private final Set<String> vetoed = new HashSet<>();

    Fork(File folder, String module, boolean records) throws IOException {
        channel = Witness.connect(folder);
        witness = new Witness(records ? channel : null);
        Reply.ClassOrder order = (Reply.ClassOrder) channel.ask(Message.forkStarted(module, Reflect.processId()));
        reorder = order.reorder;
        for (String unit : order.classes) {
            ranks.put(unit, ranks.size());
        }
    }

    /** The listed top-level class that {@code className} belongs to, or null. */
    private String unitOf(String className) {
        int nested = className.indexOf('$', className.lastIndexOf('.') + 2);
        String top = nested < 0 ? className : className.substring(0, nested);
        return ranks.containsKey(top) ? top : null;
    }

    /** Surefire has weeded out the classes that hold no test by now, which greentest is told too. */
    synchronized Object order(Object testsToRun) throws IOException, ReflectiveOperationException {
        List<Class<?>> classes = new ArrayList<>();
        Set<String> hollow = new HashSet<>(ranks.keySet());
        for (Iterator<?> each = (Iterator<?>) Reflect.call(testsToRun, "iterator"); each.hasNext(); ) {
            Class<?> type = (Class<?>) each.next();
            classes.add(type);
            hollow.remove(unitOf(type.getName()));
        }
        for (String unit : hollow) {
            channel.queue(Message.noTests(unit));
        }
        channel.flush();
        if (!reorder) {
            return testsToRun;
        }
        // Not a lambda: the first one in a JVM costs tens of milliseconds.
        classes.sort(new Comparator<Class<?>>() {
            @Override
            public int compare(Class<?> a, Class<?> b) {
                return Integer.compare(rank(a), rank(b));
            }
        });
        Constructor<?> constructor = testsToRun.getClass().getConstructors()[0];
        boolean takesList = constructor.getParameterTypes()[0] == List.class;
        return constructor.newInstance(takesList ? classes : new LinkedHashSet<>(classes));
    }

    private int rank(Class<?> type) {
        return ranks.getOrDefault(unitOf(type.getName()), Integer.MAX_VALUE);
    }

    synchronized boolean isIdle() {
        return open.isEmpty();
    }

    /** Asks whether a class may run. One that another runs, as a suite or a test does, always may. */
    synchronized boolean gate(String className, Object runner, Object key) throws IOException {
        String unit = unitOf(className);
        if (unit == null || !(open.isEmpty() || open.get(0).runner == runner)) {
            return true;
        }
        witness.testify(open.isEmpty());
        if (vetoed.contains(unit) || !((Reply.Gate) channel.ask(Message.mayStart(unit))).mayStart) {
            vetoed.add(unit);
            return false;
        }
        opened(new Bracket(unit, runner, key));
        return true;
    }

    /** Reports a class that cannot be stopped. */
    synchronized void watch(String className, Object key) throws IOException {
        String unit = unitOf(className);
        if (unit != null) {
            witness.testify(open.isEmpty());
            channel.ask(Message.classStarted(unit));
            opened(new Bracket(unit, null, key));
        }
    }

    /** TestNG runs method by method, so a class lasts until its thread turns to another. */
    synchronized void follow(String className) throws IOException {
        for (Bracket bracket : open) {
            if (bracket.key == Thread.currentThread() && bracket.unit.equals(unitOf(className))) {
                return;
            }
        }
        leave(Thread.currentThread(), true);
        watch(className, Thread.currentThread());
    }

    private void opened(Bracket bracket) {
        if (open.isEmpty()) {
            output.take();
        }
        configurationsSeen.clear();
        open.add(bracket);
        witness.classStarts();
    }

    synchronized void leave(Object key, boolean watched) throws IOException {
        for (Bracket bracket : open) {
            if (watched ? bracket.runner == null && bracket.key.equals(key) : bracket.key == key) {
                open.remove(bracket);
                witness.testify(open.isEmpty());
                channel.send(Message.classEnded(bracket.unit));
                return;
            }
        }
    }

    /** Delivers results that came after their class's end; with {@code last}, ends every class too. */
    synchronized void completed(boolean last) throws IOException {
        witness.testify(last || open.isEmpty());
        while (last && !open.isEmpty()) {
            channel.send(Message.classEnded(open.remove(0).unit));
        }
        channel.flush();
    }

    /** Passes on one of Surefire's {@code ReportEntry} objects. */
    void report(CaseStatus status, Object entry) throws IOException, ReflectiveOperationException {
        String source = Reflect.text(entry, "getSourceName");
        String name = Reflect.text(entry, "getName");
        String label = Reflect.has(entry, "getNameText") ? Reflect.text(entry, "getNameText") : "";
        String printed = output.take();
        if (status != CaseStatus.FAILED) {
            synchronized (this) {
                channel.queue(Message.caseEnded(status, source, name, label, "", ""));
            }
            return;
        }
        // Rendering an exception runs the project's code, which must not happen under our lock.
        Object writer = Reflect.call(entry, "getStackTraceWriter");
        String trace = writer == null ? "" : Output.head(Reflect.text(writer, "writeTraceToString"));
        synchronized (this) {
            channel.send(Message.caseEnded(status, source, name, label, trace, printed));
        }
    }

    /** Spring asks for its context many times a test, and comparing configurations is not cheap. */
    synchronized void usesContext(Object configuration) throws IOException {
        if (configurationsSeen.add(configuration)) {
            witness.usesContext(context(ContextEvent.USED, configuration));
        }
    }

    synchronized void loadsContext(Object configuration, boolean starts) throws IOException {
        witness.loadsContext(context(starts ? ContextEvent.LOADING : ContextEvent.LOADED, configuration), starts);
    }

    /** Returns the context's number. */
    private int context(ContextEvent event, Object configuration) throws IOException {
        contexts.putIfAbsent(configuration, contexts.size());
        // With classes in parallel there is no telling who pays for this context.
        if (open.size() == 1) {
            channel.send(Message.context(event, open.get(0).unit, contexts.get(configuration)));
        }
        return contexts.get(configuration);
    }
}
