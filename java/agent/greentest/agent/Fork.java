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

/**
 * Reports to greentest which classes start and end in this JVM and how their tests went, and asks whether each class
 * may run.
 */
final class Fork {
    /** A class that is running. */
    private static final class RunningClass {
        final String unit;
        /**
         * The framework's object that runs this class and its siblings, or null if the agent can only watch the
         * class and cannot stop it.
         */
        final Object runner;
        /** The object that the hook at the end of the class will be given. */
        final Object key;
        final Thread thread = Thread.currentThread();
        /** If the class is a suite: those of its members that greentest treats as units. */
        List<String> members = Collections.emptyList();
        /** If the class is such a member: its suite, which counts as not running meanwhile. */
        RunningClass suite;

        RunningClass(String unit, Object runner, Object key) {
            this.unit = unit;
            this.runner = runner;
            this.key = key;
        }
    }

    final OutputTail output = new OutputTail();
    final boolean reorder;

    private final Channel channel;
    private final UsageReporter reporter;
    private final Watchdog watchdog;
    private final Map<String, Integer> ranks = new HashMap<>();
    private final List<RunningClass> open = new ArrayList<>();
    private final Map<Object, Integer> contexts = new HashMap<>();
    private final Set<Object> configurationsSeen = Collections.newSetFromMap(new IdentityHashMap<>());
    private final Set<String> refused = new HashSet<>();

    Fork(File folder, String module, boolean records) throws IOException {
        channel = UsageReporter.connect(folder);
        reporter = new UsageReporter(records ? channel : null);
        Reply.ClassOrder order = (Reply.ClassOrder) channel.ask(Message.forkStarted(module, Reflect.processId()));
        reorder = order.reorder;
        for (String unit : order.classes) {
            ranks.put(unit, ranks.size());
        }
        watchdog = new Watchdog(this, order.timeoutMillis);
        if (order.timeoutMillis > 0) {
            watchdog.start();
        }
    }

    /** The listed top-level class that {@code className} belongs to, or null. */
    private String unitOf(String className) {
        int nested = className.indexOf('$', className.lastIndexOf('.') + 2);
        String top = nested < 0 ? className : className.substring(0, nested);
        return ranks.containsKey(top) ? top : null;
    }

    /**
     * Puts the classes in greentest's order, and reports the listed classes that Surefire has dropped for having no
     * test.
     */
    synchronized Object order(Object testsToRun) throws IOException, ReflectiveOperationException {
        List<Class<?>> classes = new ArrayList<>();
        Set<String> withoutTests = new HashSet<>(ranks.keySet());
        for (Iterator<?> each = (Iterator<?>) Reflect.call(testsToRun, "iterator"); each.hasNext(); ) {
            Class<?> type = (Class<?>) each.next();
            classes.add(type);
            withoutTests.remove(unitOf(type.getName()));
        }
        for (String unit : withoutTests) {
            channel.queue(Message.noTests(unit));
        }
        channel.flush();
        if (!reorder) {
            return testsToRun;
        }
        // Use an anonymous class, because the first lambda in a JVM costs tens of milliseconds.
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

    /** Asks whether a class may run. A class that is run by another always may. */
    synchronized boolean gate(String className, Object runner, Object key) throws IOException {
        String unit = unitOf(className);
        boolean isTopLevel = open.isEmpty() || open.get(0).runner == runner;
        return unit == null || !isTopLevel || ask(new RunningClass(unit, runner, key));
    }

    /**
     * Asks whether a child of JUnit 4's {@code Suite} may run. The parent is a suite class, or one of the suites in
     * which Surefire puts the classes that it launches.
     */
    synchronized boolean gateChild(String className, Object parent, Object key) throws IOException {
        if (open.isEmpty() || open.get(0).runner == parent) {
            return gate(className, parent, key);
        }
        for (RunningClass running : open) {
            if (running.thread == Thread.currentThread()) {
                return gateMember(className, key);
            }
        }
        // With parallel, Surefire may run two of its suites at once.
        watch(className, key);
        return true;
    }

    /** Whether this thread is in a suite that has members, and not in one of those. */
    synchronized boolean isBetweenMembers() {
        return open.size() == 1 && open.get(0).thread == Thread.currentThread() && !open.get(0).members.isEmpty();
    }

    /** Asks whether a part of the running suite may run. It always may unless it is one of the suite's members. */
    synchronized boolean gateMember(String className, Object key) throws IOException {
        if (!isBetweenMembers() || !open.get(0).members.contains(className)) {
            return true;
        }
        RunningClass member = new RunningClass(className, open.get(0), key);
        member.suite = open.remove(0);
        boolean mayStart = ask(member);
        if (!mayStart) {
            open.add(member.suite);
        }
        return mayStart;
    }

    private boolean ask(RunningClass starting) throws IOException {
        reporter.sendLog(open.isEmpty());
        Reply.Gate reply = refused.contains(starting.unit) ? null : (Reply.Gate) channel.ask(Message.mayStart(starting.unit));
        if (reply == null || !reply.mayStart) {
            refused.add(starting.unit);
            return false;
        }
        starting.members = reply.members;
        opened(starting);
        return true;
    }

    /** Reports the start of a class that the agent cannot stop. */
    synchronized void watch(String className, Object key) throws IOException {
        String unit = unitOf(className);
        if (unit != null) {
            reporter.sendLog(open.isEmpty());
            channel.ask(Message.classStarted(unit));
            opened(new RunningClass(unit, null, key));
        }
    }

    /**
     * Notes that this thread is starting a TestNG method of {@code className}. TestNG runs method by method, so a
     * class counts as running until its thread starts a method of another class.
     */
    synchronized void follow(String className) throws IOException {
        for (RunningClass running : open) {
            if (running.key == Thread.currentThread() && running.unit.equals(unitOf(className))) {
                return;
            }
        }
        leave(Thread.currentThread(), true);
        watch(className, Thread.currentThread());
    }

    private void opened(RunningClass running) {
        if (open.isEmpty()) {
            output.take();
        }
        configurationsSeen.clear();
        open.add(running);
        reporter.classStarts();
        watchdog.noteProgress();
    }

    synchronized void leave(Object key, boolean watched) throws IOException {
        for (RunningClass running : open) {
            if (watched ? running.runner == null && running.key.equals(key) : running.key == key) {
                open.remove(running);
                watchdog.classEnds();
                reporter.sendLog(open.isEmpty());
                channel.send(Message.classEnded(running.unit));
                if (running.suite != null) {
                    open.add(running.suite);
                }
                return;
            }
        }
    }

    /**
     * Sends the results that arrived after their class had ended. If {@code last} is true, also reports the end of
     * every class that is still running.
     */
    synchronized void completed(boolean last) throws IOException {
        reporter.sendLog(last || open.isEmpty());
        while (last && !open.isEmpty()) {
            channel.send(Message.classEnded(open.remove(0).unit));
        }
        channel.flush();
    }

    synchronized void noteProgress() {
        watchdog.noteProgress();
    }

    synchronized void testStarts(TestName test) throws IOException {
        watchdog.testStarts(test);
        channel.send(Message.caseStarted(test.source, test.name, test.label));
    }

    /** Sends greentest the test result in {@code entry}, which is a Surefire {@code ReportEntry}. */
    void report(CaseStatus status, Object entry) throws IOException, ReflectiveOperationException {
        boolean hasFailed = status == CaseStatus.FAILED;
        String printed = output.take();
        synchronized (this) {
            if (watchdog.testEnds(hasFailed)) {
                return;
            }
        }
        TestName test = new TestName(entry);
        // Render the stack trace without the lock: rendering runs the project's code, which must not run under our
        // lock.
        Object writer = hasFailed ? Reflect.call(entry, "getStackTraceWriter") : null;
        String trace = writer == null ? "" : OutputTail.shorten(Reflect.text(writer, "writeTraceToString"));
        synchronized (this) {
            channel.send(Message.caseEnded(status, test.source, test.name, test.label, trace, hasFailed ? printed : ""));
        }
    }

    synchronized void testTimedOut(TestName test, String stack) throws IOException {
        channel.send(Message.caseEnded(CaseStatus.TIMED_OUT, test.source, test.name, test.label, stack, output.take()));
    }

    synchronized void classesTimedOut(String stack) throws IOException {
        for (RunningClass running : open) {
            channel.send(Message.caseEnded(CaseStatus.TIMED_OUT, running.unit, "", "", stack, output.take()));
        }
    }

    /**
     * Ends this JVM, to stop a test that has timed out. greentest ends it together with its child processes, unless
     * the process id is unknown, as on Java 8.
     */
    synchronized void halt() throws IOException {
        channel.ask(Message.halting());
        Runtime.getRuntime().halt(1);
    }

    /**
     * Reports the use of a Spring context, but only once for each configuration object after a class starts.
     * Spring asks for its context many times in each test, and comparing configurations is slow.
     */
    synchronized void usesContext(Object configuration) throws IOException {
        if (configurationsSeen.add(configuration)) {
            reporter.usesContext(context(ContextEvent.USED, configuration));
        }
    }

    synchronized void loadsContext(Object configuration, boolean starts) throws IOException {
        reporter.loadsContext(context(starts ? ContextEvent.LOADING : ContextEvent.LOADED, configuration), starts);
    }

    /** Reports {@code event} for the context with this configuration, and returns the context's number. */
    private int context(ContextEvent event, Object configuration) throws IOException {
        contexts.putIfAbsent(configuration, contexts.size());
        // Report nothing unless exactly one class is running. When classes run in parallel, the context cannot be
        // attributed to one of them.
        if (open.size() == 1) {
            channel.send(Message.context(event, open.get(0).unit, contexts.get(configuration)));
        }
        return contexts.get(configuration);
    }
}
