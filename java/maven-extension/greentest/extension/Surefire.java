package greentest.extension;

import java.io.File;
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
    private static final List<String> SETTINGS = Arrays.asList(
            "forkCount", "forkMode", "reuseForks", "parallel", "runOrder", "test", "debugForkedProcess", "argLine",
            "rerunFailingTestsCount", "reportsDirectory", "tempDir", "testClassesDirectory", "testSourceDirectory");

    private final Mojo mojo;
    private final Members members;

    Surefire(Mojo mojo) {
        this.mojo = mojo;
        members = new Members(mojo);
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

    /** The {@code module} message. */
    Pairs describe(String project, MojoExecutionEvent event) throws ReflectiveOperationException {
        Pairs message = new Pairs("module");
        message.add("project", project);
        message.add("execution", event.getExecution().getExecutionId());
        message.add("release", event.getExecution().getVersion());
        message.add("goal", event.getExecution().getGoal());
        for (String setting : SETTINGS) {
            message.add(setting, members.get(setting));
        }
        message.add("suiteXmlFile", members.get("suiteXmlFiles"));
        message.add("sourceRoot", event.getProject().getTestCompileSourceRoots());
        message.add("mainSourceRoot", event.getProject().getCompileSourceRoots());
        message.add("encoding", event.getProject().getProperties().getProperty("project.build.sourceEncoding"));
        message.add("testNg", event.getProject().getArtifactMap().containsKey("org.testng:testng"));
        message.add("negatesTests", members.field("specificTests") != null);
        message.add("class", scan());
        message.add("classPath", members.get("testClassesDirectory"));
        message.add("classPath", members.call("getMainBuildPath", "getClassesDirectory"));
        for (Artifact artifact : event.getProject().getArtifacts()) {
            message.add("classPath", artifact.getArtifactHandler().isAddedToClasspath() ? artifact.getFile() : null);
        }
        message.add("classPath", members.get("additionalClasspathElements"));
        message.add("basedir", event.getProject().getBasedir());
        message.add("buildDirectory", event.getProject().getBuild().getDirectory());
        Configuration configuration = new Configuration(members, event);
        message.add("configuration", configuration.lines());
        message.add("file", configuration.files());
        message.add("javaHome", System.getProperty("java.home"));
        message.add("java", java());
        if ("0".equals(members.get("forkCount")) || Arrays.asList("never", "none").contains(members.get("forkMode"))) {
            message.add("mavenOption", ManagementFactory.getRuntimeMXBean().getInputArguments());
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

    /** Surefire's own scan, so that includes, excludes and -Dtest mean what they always mean. */
    private Object scan() throws ReflectiveOperationException {
        members.set("includedExcludedTests", null);
        try {
            return new Members(members.call("scanForTestClasses", "scanDirectories")).call("getClasses", "getFiles");
        } finally {
            members.restore();
        }
    }

    void run(Round round) throws MojoExecutionException, MojoFailureException, ReflectiveOperationException {
        Map<?, ?> context = ((ContextEnabled) mojo).getPluginContext();
        Set<Object> before = new HashSet<>(context.keySet());
        try {
            configure(round);
            mojo.execute();
        } finally {
            // Surefire notes there what has run, and would pass over the next round.
            context.keySet().retainAll(before);
            members.restore();
        }
    }

    private void configure(Round round) throws ReflectiveOperationException {
        if (round.mavenOptions != null) {
            // What greentest added to them was for Maven's JVM, and not for one that a test starts.
            Map<Object, Object> variables = new HashMap<>((Map<?, ?>) members.get("environmentVariables"));
            variables.putIfAbsent("MAVEN_OPTS", round.mavenOptions);
            members.set("environmentVariables", variables);
        }
        if (!round.lastOptions.isEmpty()) {
            // Around the resolved value, so that JaCoCo's agent stays.
            String own = Objects.toString(members.get("argLine"), "");
            members.set("argLine", String.join(" ", round.firstOptions, own, round.lastOptions).trim());
        }
        // Release 2.12 lists a round's classes in these, over those of the round before.
        Object properties = members.get("properties");
        members.set("properties", properties instanceof Properties ? ((Properties) properties).clone() : properties);
        members.set("effectiveForkCount", -1);
        if (round.serial) {
            boolean perClass = Arrays.asList("always", "pertest", "perthread").contains(members.get("forkMode"));
            members.set("forkCount", "1");
            members.set("forkMode", perClass ? "always" : "once");
        }
        if (round.mayRunNothing) {
            members.set("failIfNoTests", false);
        }
        if (!round.exclude.isEmpty()) {
            exclude(round.exclude);
        }
        members.set("includedExcludedTests", null);
        members.set("specificTests", null);
    }

    private void exclude(String pattern) throws ReflectiveOperationException {
        String named = (String) members.get("test");
        if (named != null && !named.trim().isEmpty()) {
            // -Dtest discards the excludes.
            members.set("test", named + ",!" + pattern);
            return;
        }
        Collection<?> own = (Collection<?>) members.get("excludes");
        List<Object> excludes = own == null ? new ArrayList<>() : new ArrayList<>(own);
        // Surefire drops its default exclude once any other is given, so that one is spelled out.
        String nested = "**/*$*";
        if (((Collection<?>) members.call("getExcludedScanList", "getExcludeList")).contains(nested)) {
            excludes.add(nested);
        }
        excludes.add(pattern);
        members.set("excludes", excludes);
    }

    /** Makes Maven's own call of the mojo do nothing, without a "Tests are skipped" after they ran. */
    void disarm() {
        skip(mojo);
        mojo.setLog((Log) silent(Log.class));
        try {
            Field logger = members.field("consoleLogger");
            if (logger != null) {
                Constructor<?> constructor = logger.getType().getConstructors()[0];
                logger.set(mojo, constructor.newInstance(silent(constructor.getParameterTypes()[0])));
            }
        } catch (ReflectiveOperationException | RuntimeException e) {
            // Then the line is printed, which misleads but does no harm.
        }
    }

    static void skip(Mojo mojo) {
        try {
            new Members(mojo).set("skipTests", true);
        } catch (IllegalAccessException e) {
            throw new IllegalStateException(e);
        }
    }

    private static Object silent(Class<?> logger) {
        return Proxy.newProxyInstance(logger.getClassLoader(), new Class<?>[] {logger},
                (proxy, method, arguments) -> method.getReturnType() == boolean.class ? Boolean.FALSE : null);
    }
}
