package greentest.lab;

import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.util.JavacTask;
import greentest.lab.Protocol.Reply;
import greentest.lab.Protocol.Request;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.io.Writer;
import java.net.URI;
import java.nio.charset.Charset;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/** The main class of the JVM that compiles variants of one source file at a time, in memory. */
public final class Compiler extends ForwardingJavaFileManager<JavaFileManager> {
    private static final String LOMBOK = "lombok.launch.AnnotationProcessorHider$AnnotationProcessor";

    private static Compiler instance;

    private final Map<String, ByteArrayOutputStream> classes = new TreeMap<>();
    // With -g:none there are no line numbers, so two variants that differ only in layout have the same bytecode.
    private final List<String> options = new ArrayList<>(List.of("-g:none", "-parameters", "-implicit:none", "-nowarn"));
    private final URI file;
    private final Charset encoding;

    private Compiler(Protocol.StartCompiler request) {
        super(ToolProvider.getSystemJavaCompiler().getStandardFileManager(null, null, null));
        file = new File(request.file).toURI();
        encoding = request.encoding.isEmpty() ? Charset.defaultCharset() : Charset.forName(request.encoding);
        String classPath = String.join(File.pathSeparator, request.classPath);
        // Run no annotation processor but Lombok, which changes the compiled class itself. What other processors
        // generate is already among the project's classes.
        boolean hasLombok = classPath.contains("/org/projectlombok/lombok/");
        options.addAll(hasLombok ? List.of("-processor", LOMBOK) : List.of("-proc:none"));
        options.addAll(List.of("-classpath", classPath));
    }

    public static void main(String[] arguments) throws InterruptedException {
        RequestLoop.serve(Compiler::handle);
    }

    private static Reply handle(Request request) throws IOException {
        if (request instanceof Protocol.StartCompiler) {
            if (instance != null) {
                instance.close();
            }
            instance = new Compiler((Protocol.StartCompiler) request);
            return Reply.done();
        }
        if (request instanceof Protocol.OutlineMethod) {
            return instance.outline((Protocol.OutlineMethod) request);
        }
        return instance.compile((Protocol.Compile) request);
    }

    private Reply outline(Protocol.OutlineMethod request) throws IOException {
        String text = new String(request.source, encoding);
        JavacTask task = newTask(text, new DiagnosticCollector<>());
        CompilationUnitTree unit = task.parse().iterator().next();
        task.analyze();
        return new MethodOutliner(task, unit, text, encoding).outline(request.method);
    }

    private Reply compile(Protocol.Compile request) {
        DiagnosticCollector<JavaFileObject> diagnostics = new DiagnosticCollector<>();
        classes.clear();
        if (!newTask(new String(request.source, encoding), diagnostics).call()) {
            for (Diagnostic<?> diagnostic : diagnostics.getDiagnostics()) {
                if (diagnostic.getKind() == Diagnostic.Kind.ERROR) {
                    throw new IllegalArgumentException(
                            "line " + diagnostic.getLineNumber() + ": " + diagnostic.getMessage(null));
                }
            }
        }
        Map<String, byte[]> classFiles = new TreeMap<>();
        classes.forEach((name, bytes) -> classFiles.put(name, bytes.toByteArray()));
        return Reply.compiled(classFiles);
    }

    private JavacTask newTask(String text, DiagnosticCollector<JavaFileObject> diagnostics) {
        JavaFileObject source = new SimpleJavaFileObject(file, JavaFileObject.Kind.SOURCE) {
            @Override
            public CharSequence getCharContent(boolean ignoreEncodingErrors) {
                return text;
            }
        };
        return (JavacTask) ToolProvider.getSystemJavaCompiler()
                .getTask(Writer.nullWriter(), this, diagnostics, options, null, List.of(source));
    }

    /** Collects javac's output in {@link #classes}, so that nothing is written to disk. */
    @Override
    public JavaFileObject getJavaFileForOutput(
            Location location, String name, JavaFileObject.Kind kind, FileObject sibling) {
        return new SimpleJavaFileObject(URI.create("memory:/class"), kind) {
            @Override
            public OutputStream openOutputStream() {
                return classes.computeIfAbsent(name, it -> new ByteArrayOutputStream());
            }
        };
    }
}
