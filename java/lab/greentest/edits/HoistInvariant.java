package greentest.edits;

import com.sun.source.tree.AssignmentTree;
import com.sun.source.tree.EnhancedForLoopTree;
import com.sun.source.tree.ExpressionStatementTree;
import com.sun.source.tree.ForLoopTree;
import com.sun.source.tree.IdentifierTree;
import com.sun.source.tree.LambdaExpressionTree;
import com.sun.source.tree.MethodInvocationTree;
import com.sun.source.tree.NewClassTree;
import com.sun.source.tree.ThrowTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.VariableTree;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import javax.lang.model.element.Element;
import javax.lang.model.element.ExecutableElement;
import javax.lang.model.element.Modifier;
import javax.lang.model.element.VariableElement;
import javax.lang.model.type.TypeKind;

/** Makes a call once before a loop, if nothing that the call names changes in the loop. */
final class HoistInvariant extends Operator {
    /** Calls that change something, or give another result each time. */
    private static final Pattern IMPURE = Pattern.compile("(next|hasNext|read|poll|take|pop|push|remove|add|put|set|append"
            + "|write|find|random|nanoTime|now|current|increment|decrement|getAnd|new|create|clone|exists)([A-Z]\\w*)?");
    /** The JIT hoists these by itself. */
    private static final Pattern TRIVIAL = Pattern.compile("length|size|isEmpty|charAt|min|max|abs|ordinal");
    private static final Pattern GETTER = Pattern.compile("get([A-Z]\\w*)?");
    private static final String[] IMMUTABLE = {
        "java.lang.String", "java.lang.Number", "java.lang.Boolean", "java.lang.Character", "java.lang.Enum",
        "java.lang.Class", "java.util.Locale", "java.util.regex.Pattern", "java.nio.charset.Charset",
        "java.time.temporal.TemporalAccessor", "java.time.format.DateTimeFormatter",
    };

    private final List<Tree> hoisted = new ArrayList<>();

    HoistInvariant(MethodBody body) {
        super(body, "hoist an invariant out of a loop");
    }

    @Override
    Rewrite rewrite(Tree tree) {
        if (!isWorthHoisting(tree) || hoisted.stream().anyMatch(outer -> body.contains(outer, tree))) {
            return null;
        }
        Tree loop = body.ancestors(tree)
                // What a lambda or a throw holds may never be evaluated.
                .takeWhile(it -> !(it instanceof LambdaExpressionTree || it instanceof ThrowTree))
                .filter(it -> Flow.isLoop(it) && asStatement(it) != null && isRepeated(tree, it) && isInvariant(tree, it))
                .reduce((inner, outer) -> outer)
                .orElse(null);
        if (loop == null) {
            return null;
        }
        hoisted.add(tree);
        Rewrite rewrite = newRewrite(tree);
        Tree parent = body.parent(tree);
        if (parent instanceof VariableTree && isMovable((VariableTree) parent)) {
            return rewrite.addBefore(asStatement(loop), body.text(parent)).remove(parent);
        }
        String name = newLocalName(nameFor(tree));
        String declaration = "final " + rewrite.typeName(body.type(tree)) + " " + name + " = " + body.text(tree) + ";";
        return rewrite.addBefore(asStatement(loop), declaration).replace(tree, name);
    }

    /** A call or a {@code new} whose result is used, and can be used again. */
    private boolean isWorthHoisting(Tree tree) {
        if (tree instanceof NewClassTree) {
            return isImmutable(tree) || body.isA(tree, "java.text.Format");
        }
        if (!(tree instanceof MethodInvocationTree) || body.parent(tree) instanceof ExpressionStatementTree) {
            return false;
        }
        String name = new Call((MethodInvocationTree) tree).name;
        return !TRIVIAL.matcher(name).matches()
                && isDenotable(body.type(tree))
                && (isImmutable(tree) || GETTER.matcher(name).matches() || body.type(tree).getKind() == TypeKind.ARRAY);
    }

    private boolean isImmutable(Tree tree) {
        return body.type(tree).getKind().isPrimitive() || body.isA(tree, IMMUTABLE);
    }

    private boolean isRepeated(Tree tree, Tree loop) {
        if (loop instanceof ForLoopTree) {
            return ((ForLoopTree) loop).getInitializer().stream().noneMatch(it -> body.contains(it, tree));
        }
        return !(loop instanceof EnhancedForLoopTree && body.contains(((EnhancedForLoopTree) loop).getExpression(), tree));
    }

    private boolean isInvariant(Tree tree, Tree loop) {
        return Call.all(body, tree).allMatch(this::seemsPure)
                && body.all(AssignmentTree.class, tree).count() == 0
                && body.outerLocals(tree).noneMatch(it -> body.contains(loop, it))
                && body.all(IdentifierTree.class, tree).allMatch(name -> staysTheSame(name, tree, loop));
    }

    private boolean seemsPure(Call call) {
        Element callee = body.element(call.tree);
        if (!(callee instanceof ExecutableElement) || call.isGuard() || IMPURE.matcher(call.name).matches()) {
            return false;
        }
        // Such a call can depend only on state that the code does not name.
        boolean hasHiddenInput = callee.getModifiers().contains(Modifier.STATIC) ? call.arguments.isEmpty() : call.receiver == null;
        return ((ExecutableElement) callee).getThrownTypes().stream().allMatch(it -> body.isA(it, "java.lang.RuntimeException"))
                && (!hasHiddenInput || GETTER.matcher(call.name).matches());
    }

    /** A variable is not assigned in the loop. If its object can change, the loop does nothing else with it. */
    private boolean staysTheSame(IdentifierTree name, Tree tree, Tree loop) {
        Element variable = body.element(name);
        return !(variable instanceof VariableElement)
                || body.all(IdentifierTree.class, loop)
                        .filter(it -> body.element(it) == variable)
                        .allMatch(it -> !body.isWrite(it) && (isImmutable(it) || body.contains(tree, it)));
    }

    /** Whether the whole declaration can move: it keeps its value, and no other variable has its name. */
    private boolean isMovable(VariableTree variable) {
        return body.statements.contains(variable)
                && !body.sharesDeclaration(variable)
                && !body.isWritten(variable, body.method)
                && body.all(VariableTree.class, body.method).filter(it -> it.getName().equals(variable.getName())).count() == 1;
    }

    /** {@code getWidth()} gives {@code width}, and {@code new DecimalFormat()} gives {@code decimalFormat}. */
    private static String nameFor(Tree tree) {
        String name = tree instanceof NewClassTree
                ? ((NewClassTree) tree).getIdentifier().toString().replaceAll(".*\\.", "")
                : new Call((MethodInvocationTree) tree).name.replaceFirst("^(get|to)(?=[A-Z])", "");
        return Character.toLowerCase(name.charAt(0)) + name.substring(1);
    }
}
