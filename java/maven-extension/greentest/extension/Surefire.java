package greentest.extension;

import greentest.protocol.KeyedMessage;
import greentest.protocol.KeyedMessage.ModuleKey;
import greentest.protocol.Message;
import greentest.protocol.Reply;
import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.Set;
import org.apache.maven.artifact.Artifact;
import org.apache.maven.execution.MojoExecutionEvent;
import org.apache.maven.plugin.ContextEnabled;
import org.apache.maven.plugin.Mojo;
import org.apache.maven.plugin.MojoExecutionException;
import org.apache.maven.plugin.MojoFailureException;
import org.apache.maven.plugin.logging.Log;
import org.apache.maven.toolchain.Toolchain;

/** A configured Surefire or Failsafe mojo, from release 2.12.4 on. */
final class Surefire {
    private final Mojo mojo;
    private final Reflector members;
    private int classCount;

    Surefire(Mojo mojo) {
        this.mojo = mojo;
        members = new Reflector(mojo);
    }

    static boolean runsTests(Mojo mojo) {
        Class<?> type = mojo.getClass();
        while (type != null && !type.getName().equals("org.apache.maven.plugin.surefire.AbstractSurefireMojo")) {
            type = type.getSuperclass();
        }
        return type != null;
    }

    boolean isSkipped() throws ReflectiveOperationException {
        return (Boolean) members.call("isSkipExecution");
    }

    String checksum() throws ReflectiveOperationException {
        return (String) members.call("getConfigChecksum");
    }

    KeyedMessage<ModuleKey> describe(String project, MojoExecutionEvent event) throws ReflectiveOperationException {
        KeyedMessage<ModuleKey> message = Message.module();
        message.add(ModuleKey.PROJECT, project);
        message.add(ModuleKey.EXECUTION_ID, event.getExecution().getExecutionId());
        message.add(ModuleKey.PLUGIN_VERSION, event.getExecution().getVersion());
        message.add(ModuleKey.GOAL, event.getExecution().getGoal());
        message.add(ModuleKey.FORK_COUNT, members.get("forkCount"));
        message.add(ModuleKey.FORK_MODE, members.get("forkMode"));
        message.add(ModuleKey.REUSE_FORKS, members.get("reuseForks"));
        message.add(ModuleKey.PARALLEL, members.get("parallel"));
        message.add(ModuleKey.RUN_ORDER, members.get("runOrder"));
        message.add(ModuleKey.TEST, members.get("test"));
        message.add(ModuleKey.DEBUG_FORKED_PROCESS, members.get("debugForkedProcess"));
        message.add(ModuleKey.ARG_LINE, members.get("argLine"));
        message.add(ModuleKey.RERUN_FAILING_TESTS_COUNT, members.get("rerunFailingTestsCount"));
        message.add(ModuleKey.REPORTS_DIRECTORY, members.get("reportsDirectory"));
        message.add(ModuleKey.TEMP_DIR, members.get("tempDir"));
        message.add(ModuleKey.TEST_CLASSES_DIRECTORY, members.get("testClassesDirectory"));
        message.add(ModuleKey.TEST_SOURCE_DIRECTORY, members.get("testSourceDirectory"));
        message.add(ModuleKey.SUITE_XML_FILES, members.get("suiteXmlFiles"));
        message.add(ModuleKey.TEST_SOURCE_ROOTS, event.getProject().getTestCompileSourceRoots());
        message.add(ModuleKey.MAIN_SOURCE_ROOTS, event.getProject().getCompileSourceRoots());
        message.add(ModuleKey.ENCODING, event.getProject().getProperties().getProperty("project.build.sourceEncoding"));
        message.add(ModuleKey.HAS_TEST_NG, event.getProject().getArtifactMap().containsKey("org.testng:testng"));
        message.add(ModuleKey.CAN_NEGATE_TESTS, members.field("specificTests") != null);
        Collection<?> classes = scan();
        classCount = classes.size();
        message.add(ModuleKey.CLASSES, classes);
        message.add(ModuleKey.CLASS_PATH, members.get("testClassesDirectory"));
        message.add(ModuleKey.CLASS_PATH, members.call("getMainBuildPath", "getClassesDirectory"));
        for (Artifact artifact : event.getProject().getArtifacts()) {
            message.add(ModuleKey.CLASS_PATH, artifact.getArtifactHandler().isAddedToClasspath() ? artifact.getFile() : null);
        }
        message.add(ModuleKey.CLASS_PATH, members.get("additionalClasspathElements"));
        message.add(ModuleKey.BASEDIR, event.getProject().getBasedir());
        message.add(ModuleKey.BUILD_DIRECTORY, event.getProject().getBuild().getDirectory());
        Configuration configuration = new Configuration(members, event);
        message.add(ModuleKey.CONFIGURATION, configuration.lines());
        message.add(ModuleKey.CONFIGURED_FILES, configuration.files());
        message.add(ModuleKey.LOCAL_REPOSITORY, event.getSession().getRepositorySession().getLocalRepository().getBasedir());
        message.add(ModuleKey.JAVA_HOME, System.getProperty("java.home"));
        message.add(ModuleKey.JAVA, java());
        if ("0".equals(members.get("forkCount")) || Arrays.asList("never", "none").contains(members.get("forkMode"))) {
            message.add(ModuleKey.MAVEN_OPTIONS, ManagementFactory.getRuntimeMXBean().getInputArguments());
        }
        return message;
    }

    /** The program that starts a test JVM. The agent says later which JDK it really was. */
    private Object java() throws ReflectiveOperationException {
        String named = Objects.toString(members.get("jvm"), "");
        if (!named.isEmpty()) {
            return new File(named).getAbsolutePath();
        }
        Toolchain toolchain = (Toolchain) members.call("getToolchain");
        String found = toolchain == null ? null : toolchain.findTool("java");
        return found != null ? found : new File(System.getProperty("java.home"), "bin/java");
    }

    /** Finds the test classes with Surefire's own scan, so that includes, excludes and -Dtest work as usual. */
    private Collection<?> scan() throws ReflectiveOperationException {
        members.set("includedExcludedTests", null);
        try {
            Reflector result = new Reflector(members.call("scanForTestClasses", "scanDirectories"));
            return (Collection<?>) result.call("getClasses", "getFiles");
        } finally {
            members.restore();
        }
    }

    /** Null unless this is Failsafe. */
    @SuppressWarnings("unchecked")
    FailsafeSummary failsafeSummary() throws IOException, ReflectiveOperationException {
        File file = (File) members.get("summaryFile");
        Map<Object, Object> context = ((ContextEnabled) mojo).getPluginContext();
        return file == null ? null : new FailsafeSummary(file.toPath(), context, classCount);
    }

    void run(Reply.InvokeSurefire invocation) throws MojoExecutionException, MojoFailureException, ReflectiveOperationException {
        Map<?, ?> context = ((ContextEnabled) mojo).getPluginContext();
        Set<Object> before = new HashSet<>(context.keySet());
        try {
            configure(invocation);
            mojo.execute();
        } finally {
            // Remove what Surefire added to the plugin context. It records there which configurations have run,
            // and would skip the next invocation.
            context.keySet().retainAll(before);
            members.restore();
        }
    }

    private void configure(Reply.InvokeSurefire invocation) throws ReflectiveOperationException {
        if (invocation.mavenOptions != null) {
            // Give the tests the user's MAVEN_OPTS. The options that greentest added are for this Maven, not for
            // one that a test starts.
            Map<Object, Object> variables = new HashMap<>((Map<?, ?>) members.get("environmentVariables"));
            variables.putIfAbsent("MAVEN_OPTS", invocation.mavenOptions);
            members.set("environmentVariables", variables);
        }
        if (!invocation.lastOptions.isEmpty()) {
            // The options go around the resolved argLine, so that JaCoCo's agent stays.
            String configured = Objects.toString(members.get("argLine"), "");
            members.set("argLine",
                    String.join(" ", invocation.firstOptions, configured, invocation.lastOptions).trim());
        }
        // Give each invocation a copy of the properties. Release 2.12 writes an invocation's classes into them,
        // and would keep the classes of the previous invocation.
        Object properties = members.get("properties");
        members.set("properties", properties instanceof Properties ? ((Properties) properties).clone() : properties);
        members.set("effectiveForkCount", -1);
        if (invocation.serial) {
            boolean perClass = Arrays.asList("always", "pertest", "perthread").contains(members.get("forkMode"));
            members.set("forkCount", "1");
            members.set("forkMode", perClass ? "always" : "once");
        }
        if (invocation.mayRunNothing) {
            members.set("failIfNoTests", false);
        }
        if (!invocation.exclude.isEmpty()) {
            exclude(invocation.exclude);
        }
        members.set("includedExcludedTests", null);
        members.set("specificTests", null);
    }

    private void exclude(String pattern) throws ReflectiveOperationException {
        String named = (String) members.get("test");
        if (named != null && !named.trim().isEmpty()) {
            // Surefire ignores the excludes when -Dtest is given, so add the pattern to -Dtest as a negation.
            members.set("test", named + ",!" + pattern);
            return;
        }
        Collection<?> configured = (Collection<?>) members.get("excludes");
        List<Object> excludes = configured == null ? new ArrayList<>() : new ArrayList<>(configured);
        // Surefire drops its default exclude, for nested classes, once any other is given. So add it explicitly.
        String nested = "**/*$*";
        if (((Collection<?>) members.call("getExcludedScanList", "getExcludeList")).contains(nested)) {
            excludes.add(nested);
        }
        excludes.add(pattern);
        members.set("excludes", excludes);
    }

    /**
     * Makes Maven's own call of the mojo do nothing, and keeps it from logging "Tests are skipped" after the tests
     * have run.
     */
    void skipSilently() {
        skip(mojo);
        mojo.setLog((Log) silentLogger(Log.class));
        try {
            Field logger = members.field("consoleLogger");
            if (logger != null) {
                Constructor<?> constructor = logger.getType().getConstructors()[0];
                logger.set(mojo, constructor.newInstance(silentLogger(constructor.getParameterTypes()[0])));
            }
        } catch (ReflectiveOperationException | RuntimeException e) {
            // Then "Tests are skipped" is printed, which misleads but does no harm.
        }
    }

    static void skip(Mojo mojo) {
        try {
            new Reflector(mojo).set("skipTests", true);
        } catch (IllegalAccessException e) {
            throw new IllegalStateException(e);
        }
    }

    private static Object silentLogger(Class<?> logger) {
        return Proxy.newProxyInstance(logger.getClassLoader(), new Class<?>[] {logger},
                (proxy, method, arguments) -> method.getReturnType() == boolean.class ? Boolean.FALSE : null);
    }
}
