package greentest.extension;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.maven.artifact.Artifact;
import org.apache.maven.project.MavenProject;

/**
 * A copy of the parts of a project that change during a build. Plugins add properties and source folders, and Maven
 * limits the dependencies to those that each mojo asks for.
 */
final class ProjectState {
    private final MavenProject project;
    private final Set<Artifact> artifacts;
    private final Map<Object, Object> properties;
    private final List<List<Object>> folders = new ArrayList<>();

    ProjectState(MavenProject project) throws IllegalAccessException {
        this.project = project;
        artifacts = new LinkedHashSet<>(project.getArtifacts());
        properties = new HashMap<>(project.getProperties());
        for (Collection<Object> current : currentFolders()) {
            folders.add(new ArrayList<>(current));
        }
    }

    void restore() throws IllegalAccessException {
        project.setArtifacts(new LinkedHashSet<>(artifacts));
        project.getProperties().clear();
        project.getProperties().putAll(properties);
        List<Collection<Object>> current = currentFolders();
        for (int index = 0; index < folders.size(); index++) {
            current.get(index).clear();
            current.get(index).addAll(folders.get(index));
        }
    }

    /**
     * The collections in which the project keeps its source and resource folders. Maven 3 has four lists, and Maven 4
     * one set. The getters for sources will not do: they return copies that cannot be changed, or lists that log a
     * warning at each change.
     */
    @SuppressWarnings("unchecked")
    private List<Collection<Object>> currentFolders() throws IllegalAccessException {
        Reflector fields = new Reflector(project);
        Object sources = fields.get("sources");
        List<?> collections = sources != null ? Collections.singletonList(sources)
                : Arrays.asList(fields.get("compileSourceRoots"), fields.get("testCompileSourceRoots"),
                        project.getResources(), project.getTestResources());
        return (List<Collection<Object>>) collections;
    }
}
