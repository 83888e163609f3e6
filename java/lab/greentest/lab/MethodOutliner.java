package greentest.lab;

import com.sun.source.tree.BlockTree;
import com.sun.source.tree.CaseTree;
import com.sun.source.tree.ClassTree;
import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.tree.MethodInvocationTree;
import com.sun.source.tree.MethodTree;
import com.sun.source.tree.StatementTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.TryTree;
import com.sun.source.util.JavacTask;
import com.sun.source.util.TreePathScanner;
import com.sun.source.util.TreeScanner;
import com.sun.source.util.Trees;
import greentest.lab.Protocol.Reply;
import java.nio.charset.Charset;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;
import java.util.regex.Pattern;
import javax.lang.model.element.Element;
import javax.lang.model.element.ExecutableElement;
import javax.lang.model.element.Modifier;
import javax.lang.model.element.TypeElement;
import javax.lang.model.type.ArrayType;
import javax.lang.model.type.TypeMirror;

/** Finds a method's statements, as byte offsets in its source file, so that greentest can edit them. */
final class MethodOutliner {
    /**
     * The names of calls that make a statement a guard. Tests seldom notice when such a call goes missing, so greentest
     * never removes or moves a guard.
     */
    private static final Pattern GUARD = Pattern.compile(
            "(?s)(.*\\.)?(close|flush|release|dispose|shutdown|acquire|lock|unlock|tryLock|await|notify|signal"
                    + "|commit|rollback|check|require|validate|verify|ensure|assert|sanitize"
                    + "|escape|authorize|authenticate)([A-Z]\\w*)?");

    private final JavacTask task;
    private final Trees trees;
    private final CompilationUnitTree unit;
    private final String text;
    private final Charset encoding;
    private final List<Protocol.Statement> statements = new ArrayList<>();
    private Reply reply = Reply.methodNotFound();

    MethodOutliner(JavacTask task, CompilationUnitTree unit, String text, Charset encoding) {
        this.task = task;
        this.trees = Trees.instance(task);
        this.unit = unit;
        this.text = text;
        this.encoding = encoding;
    }

    /** Outlines the method {@code wanted}, which is written as {@code a/Cart.total(I)J}. */
    Reply outline(String wanted) {
        new TreePathScanner<Void, Void>() {
            @Override
            public Void visitMethod(MethodTree method, Void nothing) {
                Element element = trees.getElement(getCurrentPath());
                if (method.getBody() != null && element != null && name((ExecutableElement) element).equals(wanted)) {
                    StringJoiner values = new StringJoiner(", ");
                    values.add(element.getModifiers().contains(Modifier.STATIC) ? "null" : "this");
                    method.getParameters().forEach(parameter -> values.add(parameter.getName()));
                    new StatementCollector().scan(method.getBody(), null);
                    reply = Reply.outline(start(method.getBody()) + 1, values.toString(), statements);
                }
                return super.visitMethod(method, nothing);
            }
        }.scan(unit, null);
        return reply;
    }

    private String name(ExecutableElement method) {
        StringJoiner types = new StringJoiner("", "(", ")" + descriptor(method.getReturnType()));
        method.getParameters().forEach(parameter -> types.add(descriptor(parameter.asType())));
        return internalName(method.getEnclosingElement()) + "." + method.getSimpleName() + types;
    }

    private String internalName(Element type) {
        return task.getElements().getBinaryName((TypeElement) type).toString().replace('.', '/');
    }

    private String descriptor(TypeMirror type) {
        switch (type.getKind()) {
            case BOOLEAN:
                return "Z";
            case LONG:
                return "J";
            case ARRAY:
                return "[" + descriptor(((ArrayType) type).getComponentType());
            case DECLARED:
            case TYPEVAR:
                return "L" + internalName(task.getTypes().asElement(task.getTypes().erasure(type))) + ";";
            default:
                return type.getKind().name().substring(0, 1);
        }
    }

    private int start(Tree tree) {
        return bytesBefore(trees.getSourcePositions().getStartPosition(unit, tree));
    }

    private int bytesBefore(long offset) {
        return text.substring(0, (int) Math.max(offset, 0)).getBytes(encoding).length;
    }

    /**
     * Collects the statements that stand directly in a block or a switch case. Only there can any other statement
     * be put in a statement's place.
     */
    private final class StatementCollector extends TreeScanner<Void, Void> {
        @Override
        public Void visitBlock(BlockTree block, Void nothing) {
            block.getStatements().forEach(this::add);
            return null;
        }

        @Override
        public Void visitCase(CaseTree label, Void nothing) {
            if (label.getStatements() == null) {
                return super.visitCase(label, nothing);
            }
            label.getStatements().forEach(this::add);
            return null;
        }

        @Override
        public Void visitClass(ClassTree type, Void nothing) {
            return null;
        }

        private void add(StatementTree statement) {
            int end = bytesBefore(trees.getSourcePositions().getEndPosition(unit, statement));
            boolean hasGuard = Boolean.TRUE.equals(new GuardFinder().scan(statement, null));
            statements.add(new Protocol.Statement(start(statement), end, hasGuard));
            scan(statement, null);
        }
    }

    /** Finds a throw, an assert, a synchronized block, a try with resources, or a call that matches {@link #GUARD}. */
    private static final class GuardFinder extends TreeScanner<Boolean, Void> {
        @Override
        public Boolean scan(Tree tree, Void nothing) {
            if (tree == null) {
                return false;
            }
            switch (tree.getKind()) {
                case THROW:
                case ASSERT:
                case SYNCHRONIZED:
                    return true;
                case TRY:
                    return reduce(!((TryTree) tree).getResources().isEmpty(), super.scan(tree, nothing));
                case METHOD_INVOCATION:
                    String callee = ((MethodInvocationTree) tree).getMethodSelect().toString();
                    return reduce(GUARD.matcher(callee).matches(), super.scan(tree, nothing));
                default:
                    return super.scan(tree, nothing);
            }
        }

        @Override
        public Boolean reduce(Boolean first, Boolean second) {
            return Boolean.TRUE.equals(first) || Boolean.TRUE.equals(second);
        }
    }
}
