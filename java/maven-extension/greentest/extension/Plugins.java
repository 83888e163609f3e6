package greentest.extension;

import java.util.Arrays;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import org.apache.maven.model.Plugin;
import org.apache.maven.plugin.ExtensionRealmCache;
import org.apache.maven.plugin.PluginDescriptorCache;
import org.apache.maven.plugin.PluginRealmCache;
import org.apache.maven.plugin.descriptor.MojoDescriptor;
import org.apache.maven.plugin.descriptor.PluginDescriptor;
import org.apache.maven.project.ProjectRealmCache;
import org.codehaus.plexus.PlexusContainer;
import org.codehaus.plexus.classworlds.realm.ClassRealm;
import org.codehaus.plexus.classworlds.realm.NoSuchRealmException;
import org.codehaus.plexus.component.repository.exception.ComponentLookupException;

/**
 * Keeps one build's plugins from affecting the next build in a resident Maven. A plugin may keep anything in its
 * static fields, or have been rebuilt by the reactor, so it gets a new class loader for each build.
 */
final class Plugins {
    /** These plugins keep no state from one execution to the next, and gain the most from staying loaded. */
    private static final List<String> STATELESS = Arrays.asList(
            "maven-clean-plugin", "maven-compiler-plugin", "maven-failsafe-plugin", "maven-resources-plugin",
            "maven-surefire-plugin");

    private static final String[] JDK_PACKAGES = {"java.", "jdk.", "sun."};

    private final PlexusContainer container;

    Plugins(PlexusContainer container) {
        this.container = container;
    }

    /**
     * A plugin to which the pom adds a dependency is not stateless, since the two share a class loader. The exception
     * is ASM, which the plugins already use: a pom names a newer release so that they can read newer class files.
     */
    static boolean isStateless(Plugin plugin) {
        return isStateless(plugin.getGroupId(), plugin.getArtifactId()) && hasDependenciesOnlyFrom(plugin, "org.ow2.asm");
    }

    /** Whether every dependency that the pom adds to the plugin is from this group. True if it adds none. */
    static boolean hasDependenciesOnlyFrom(Plugin plugin, String group) {
        return plugin.getDependencies().stream().allMatch(dependency -> dependency.getGroupId().equals(group));
    }

    private static boolean isStateless(String group, String artifact) {
        return group.equals("org.apache.maven.plugins") && STATELESS.contains(artifact);
    }

    /**
     * Whether {@code .mvn/extensions.xml} has loaded a core extension, which cannot be reloaded for a later build.
     */
    boolean hasCoreExtension() {
        return hasRealm("coreExtension>");
    }

    private boolean hasRealm(String prefix) {
        Collection<ClassRealm> realms = container.getContainerRealm().getWorld().getRealms();
        return realms.stream().anyMatch(realm -> realm.getId().startsWith(prefix));
    }

    /** Unloads the plugins that may keep state. The {@code steps} are those that have run since the last call. */
    void unload(List<Step> steps) throws ComponentLookupException, IllegalAccessException, NoSuchRealmException {
        PluginRealmCache realms = container.lookup(PluginRealmCache.class);
        // If there are build extensions, unload every plugin: each plugin's class loader imports from the
        // extensions' class loaders.
        if (hasRealm("extension>")) {
            realms.flush();
            container.lookup(ProjectRealmCache.class).flush();
            container.lookup(ExtensionRealmCache.class).flush();
        }
        Map<?, ?> loaded = (Map<?, ?>) new Reflector(realms).get("cache");
        for (Iterator<? extends Map.Entry<?, ?>> entries = loaded.entrySet().iterator(); entries.hasNext(); ) {
            Map.Entry<?, ?> entry = entries.next();
            if (!isStateless((Plugin) new Reflector(entry.getKey()).get("plugin"))) {
                ClassRealm realm = ((PluginRealmCache.CacheRecord) entry.getValue()).getRealm();
                realm.getWorld().disposeRealm(realm.getId());
                entries.remove();
            }
        }
        Map<?, ?> descriptors = (Map<?, ?>) new Reflector(container.lookup(PluginDescriptorCache.class)).get("descriptors");
        descriptors.values().removeIf(it -> !isStateless(((PluginDescriptor) it).getGroupId(), ((PluginDescriptor) it).getArtifactId()));
        releaseClassLoaders(steps);
    }

    /**
     * Lets the unloaded plugins be garbage collected. Maven keeps their descriptors in its old sessions, and its
     * container caches facts about their classes. Checkstyle's static fields alone can hold hundreds of megabytes.
     */
    private void releaseClassLoaders(List<Step> steps) throws IllegalAccessException {
        for (Step step : steps) {
            if (!isStateless(step.execution.getPlugin())) {
                PluginDescriptor plugin = step.execution.getMojoDescriptor().getPluginDescriptor();
                plugin.setClassRealm(null);
                for (MojoDescriptor mojo : plugin.getMojos()) {
                    mojo.setRealm(null);
                    new Reflector(mojo).set("implementationClass", null);
                }
            }
        }
        clearCache("plexusBeanManager", "delegate", "lifecycles");
        clearCache("realmManager", "visibility");
    }

    /** Empties the map that these fields lead to from the container, if this release of Maven has it. */
    private void clearCache(String... fields) throws IllegalAccessException {
        Object value = container;
        for (String field : fields) {
            value = value == null ? null : new Reflector(value).get(field);
        }
        if (value instanceof Map) {
            ((Map<?, ?>) value).clear();
        }
    }

    /**
     * Whether a plugin has left a thread running, such as a server's. Giving the plugin a new class loader would
     * not stop that thread.
     */
    static boolean haveLeftThreads() {
        return Thread.getAllStackTraces().entrySet().stream().anyMatch(thread ->
                belongsToStatefulPlugin(thread.getKey().getContextClassLoader())
                        && thread.getKey() != Thread.currentThread()
                        && Arrays.stream(thread.getValue()).anyMatch(frame -> !isJdkClass(frame.getClassName())));
    }

    private static boolean belongsToStatefulPlugin(ClassLoader loader) {
        for (ClassLoader above = loader; above != null; above = above.getParent()) {
            String[] id = above instanceof ClassRealm ? ((ClassRealm) above).getId().split("[>:]") : new String[0];
            if (id.length > 2) {
                return !isStateless(id[1], id[2]);
            }
        }
        return false;
    }

    private static boolean isJdkClass(String className) {
        return Arrays.stream(JDK_PACKAGES).anyMatch(className::startsWith);
    }
}
