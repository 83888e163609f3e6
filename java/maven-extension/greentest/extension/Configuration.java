package greentest.extension;

import java.io.File;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.maven.artifact.Artifact;
import org.apache.maven.execution.MojoExecutionEvent;
import org.apache.maven.model.Dependency;

/**
 * Everything that the build tells a test JVM, as lines of {@code name=value}. Every parameter of the mojo is
 * listed, so that parameters added by a later Surefire count too. greentest then drops the ones that it knows
 * cannot change a result.
 */
final class Configuration {
    private final List<String> lines = new ArrayList<>();
    private final List<File> files = new ArrayList<>();

    Configuration(Reflector mojo, MojoExecutionEvent event) throws IllegalAccessException {
        for (Field field : mojo.fields) {
            if (!field.getName().equals("pluginContext")) {
                add(field.getName(), mojo.get(field.getName()));
            }
        }
        add("user", event.getSession().getUserProperties());
        for (Artifact artifact : event.getExecution().getMojoDescriptor().getPluginDescriptor().getArtifacts()) {
            add("plugin", artifact.getId());
        }
        // Add the value of each @{property} in argLine, since Surefire fills those in only when it starts the JVM.
        Matcher placeholder = Pattern.compile("@\\{([^}]+)}").matcher(String.valueOf(mojo.get("argLine")));
        while (placeholder.find()) {
            add("argLine", event.getProject().getModel().getProperties().getProperty(placeholder.group(1)));
        }
    }

    List<String> lines() {
        return lines;
    }

    /**
     * The files that parameters name, such as {@code systemPropertiesFile}. Surefire reads them before the agent
     * starts, so the agent cannot record them.
     */
    List<File> files() {
        return files;
    }

    private void add(String name, Object value) {
        if (value instanceof Object[]) {
            add(name, Arrays.asList((Object[]) value));
        } else if (value instanceof Collection) {
            ((Collection<?>) value).forEach(each -> add(name, each));
        } else if (value instanceof Map) {
            ((Map<?, ?>) value).forEach((key, each) -> add(name + "." + key, each == null ? "" : each));
        } else if (value instanceof String || value instanceof Number || value instanceof Boolean
                || value instanceof Enum || value instanceof File || value instanceof Dependency) {
            lines.add(name + "=" + value);
            if (value instanceof File && ((File) value).isFile()) {
                files.add((File) value);
            }
        }
    }
}
