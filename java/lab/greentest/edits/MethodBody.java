package greentest.edits;

import com.sun.source.tree.AssignmentTree;
import com.sun.source.tree.BlockTree;
import com.sun.source.tree.CaseTree;
import com.sun.source.tree.ClassTree;
import com.sun.source.tree.CompoundAssignmentTree;
import com.sun.source.tree.IdentifierTree;
import com.sun.source.tree.MethodTree;
import com.sun.source.tree.StatementTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.VariableTree;
import com.sun.source.util.JavacTask;
import com.sun.source.util.TreePath;
import com.sun.source.util.TreeScanner;
import com.sun.source.util.Trees;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.lang.model.element.Element;
import javax.lang.model.element.TypeElement;
import javax.lang.model.type.TypeKind;
import javax.lang.model.type.TypeMirror;
import javax.lang.model.util.Elements;
import javax.lang.model.util.Types;

/** A method that javac has analysed: its syntax trees, with their positions, types and variables. */
public final class MethodBody {
    /**
     * The statements that stand directly in a block or a switch case, each before those nested in it. Only there can
     * another statement be put in a statement's place.
     */
    public final List<StatementTree> statements = new ArrayList<>();

    final MethodTree method;
    final TreePath path;
    /** The whole file. Positions are indices into it. */
    final String source;

    private final Types types;
    private final Elements elements;
    private final Trees trees;
    private final Map<Tree, TreePath> paths = new HashMap<>();
    private final Map<Element, VariableTree> locals = new HashMap<>();

    public MethodBody(JavacTask task, TreePath path, String source) {
        this.method = (MethodTree) path.getLeaf();
        this.path = path;
        this.source = source;
        types = task.getTypes();
        elements = task.getElements();
        trees = Trees.instance(task);
        paths.put(method, path);
        method.accept(new TreeScanner<Void, TreePath>() {
            @Override
            public Void scan(Tree tree, TreePath parent) {
                return tree == null ? null : super.scan(tree, paths.computeIfAbsent(tree, it -> new TreePath(parent, it)));
            }
        }, path);
        all(VariableTree.class, method).forEach(variable -> locals.put(element(variable), variable));
        all(StatementTree.class, method.getBody()).filter(this::isOwnStatement).forEach(statement -> {
            // `int a, b;` is two statements to javac, with the same start. The last one has the whole text.
            statements.removeIf(earlier -> start(earlier) == start(statement));
            statements.add(statement);
        });
    }

    /** What an annotation processor has generated has no position in the body. */
    private boolean isOwnStatement(StatementTree statement) {
        return siblings(statement).contains(statement)
                && ancestors(statement).noneMatch(ClassTree.class::isInstance)
                && start(statement) > start(method.getBody())
                && end(statement) > start(statement);
    }

    /** {@code root} and the trees in it that have this type, each before those nested in it. */
    <T> Stream<T> all(Class<T> type, Tree root) {
        List<Tree> found = new ArrayList<>();
        new TreeScanner<Void, Void>() {
            @Override
            public Void scan(Tree tree, Void nothing) {
                found.add(tree);
                return super.scan(tree, nothing);
            }
        }.scan(root, null);
        return found.stream().filter(type::isInstance).map(type::cast);
    }

    Tree parent(Tree tree) {
        return paths.get(tree).getParentPath().getLeaf();
    }

    /** The trees around {@code tree}, from its parent up to the method. */
    Stream<Tree> ancestors(Tree tree) {
        return Stream.iterate(parent(tree), it -> it != null, it -> it == method ? null : parent(it));
    }

    /** The innermost such tree around {@code tree}, or null. */
    Tree enclosing(Tree tree, Predicate<Tree> isWanted) {
        return ancestors(tree).filter(isWanted).findFirst().orElse(null);
    }

    /** The innermost of {@link #statements} that is or contains {@code tree}. */
    public StatementTree statementOf(Tree tree) {
        return (StatementTree) (statements.contains(tree) ? tree : enclosing(tree, statements::contains));
    }

    /** The statements of the block or case in which {@code statement} stands. Empty if it stands in neither. */
    List<? extends StatementTree> siblings(Tree statement) {
        Tree parent = parent(statement);
        if (parent instanceof CaseTree && ((CaseTree) parent).getStatements() != null) {
            return ((CaseTree) parent).getStatements();
        }
        return parent instanceof BlockTree ? ((BlockTree) parent).getStatements() : List.of();
    }

    public int start(Tree tree) {
        return (int) trees.getSourcePositions().getStartPosition(path.getCompilationUnit(), tree);
    }

    public int end(Tree tree) {
        return (int) trees.getSourcePositions().getEndPosition(path.getCompilationUnit(), tree);
    }

    String text(Tree tree) {
        return source.substring(start(tree), end(tree));
    }

    /** A tree contains itself. */
    boolean contains(Tree outer, Tree inner) {
        return outer == inner || ancestors(inner).anyMatch(it -> it == outer);
    }

    /** Whether this is one of several variables in a declaration such as {@code int a, b;}. */
    boolean sharesDeclaration(Tree variable) {
        return all(VariableTree.class, method).filter(it -> start(it) == start(variable)).count() > 1;
    }

    Element element(Tree tree) {
        return trees.getElement(paths.get(tree));
    }

    /** The declaration of a field, method or class, or null if it is not in this file. */
    Tree declaration(Element element) {
        return trees.getTree(element);
    }

    TypeMirror type(Tree tree) {
        TypeMirror type = trees.getTypeMirror(paths.get(tree));
        return type == null ? types.getNoType(TypeKind.NONE) : type;
    }

    /** Whether the tree's type is, or is a subtype of, one of these classes. */
    boolean isA(Tree tree, String... classNames) {
        return Arrays.stream(classNames).anyMatch(name -> isA(type(tree), name));
    }

    boolean isA(TypeMirror type, String className) {
        TypeElement wanted = elements.getTypeElement(className);
        return wanted != null
                && type.getKind() == TypeKind.DECLARED
                && types.isSubtype(types.erasure(type), types.erasure(wanted.asType()));
    }

    /** The local variable or parameter that {@code tree} names, or null. */
    VariableTree local(Tree tree) {
        return tree instanceof IdentifierTree ? locals.get(element(tree)) : null;
    }

    /** The places in {@code root} that name a local variable. */
    List<Tree> uses(VariableTree variable, Tree root) {
        return all(IdentifierTree.class, root).filter(it -> local(it) == variable).collect(Collectors.toList());
    }

    /** The local variables that {@code tree} uses, and that are declared outside it. */
    Stream<VariableTree> outerLocals(Tree tree) {
        return all(IdentifierTree.class, tree).map(this::local).filter(it -> it != null && !contains(tree, it)).distinct();
    }

    /** Whether this use of a variable changes it. */
    boolean isWrite(Tree use) {
        Tree parent = parent(use);
        return parent instanceof AssignmentTree && ((AssignmentTree) parent).getVariable() == use
                || parent instanceof CompoundAssignmentTree && ((CompoundAssignmentTree) parent).getVariable() == use
                || parent.getKind().name().endsWith("CREMENT");
    }

    boolean isWritten(VariableTree variable, Tree root) {
        return uses(variable, root).stream().anyMatch(this::isWrite);
    }

    /** Whether {@code variable} can be named just before {@code statement}. */
    boolean isInScope(VariableTree variable, Tree statement) {
        Tree owner = parent(variable) instanceof CaseTree ? parent(parent(variable)) : parent(variable);
        return end(variable) <= start(statement) && owner != statement && contains(owner, statement);
    }
}
