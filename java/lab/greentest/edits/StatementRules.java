package greentest.edits;

import com.sun.source.tree.BlockTree;
import com.sun.source.tree.ClassTree;
import com.sun.source.tree.EnhancedForLoopTree;
import com.sun.source.tree.ExpressionTree;
import com.sun.source.tree.IfTree;
import com.sun.source.tree.LambdaExpressionTree;
import com.sun.source.tree.MethodInvocationTree;
import com.sun.source.tree.MethodTree;
import com.sun.source.tree.NewClassTree;
import com.sun.source.tree.StatementTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.TryTree;
import com.sun.source.tree.VariableTree;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.lang.model.element.ElementKind;
import javax.lang.model.element.ExecutableElement;
import javax.lang.model.type.TypeKind;

/**
 * Says where one statement may be removed or put, so that the method still compiles. The rules are simpler than the
 * compiler's, and in doubt they forbid an edit.
 */
public final class StatementRules {
    private final MethodBody body;
    private final Flow flow;
    private final StatementTree statement;
    private final boolean canCompleteNormally;
    /** The method or lambda that the statement is part of. */
    private final Tree function;
    private final List<VariableTree> usedLocals;
    private final List<VariableTree> localsInScope;
    private final Set<String> declaredNames;
    /** The loops, switches and try blocks that the statement has to stay in. */
    private final List<Tree> neededAncestors;
    private final boolean isMovable;
    private final boolean isReplaceable;

    public StatementRules(MethodBody body, StatementTree statement) {
        this.body = body;
        this.statement = statement;
        flow = new Flow(body);
        canCompleteNormally = flow.canCompleteNormally(statement);
        function = body.enclosing(statement, it -> it instanceof LambdaExpressionTree || it instanceof MethodTree);
        usedLocals = body.outerLocals(statement).collect(Collectors.toList());
        localsInScope =
                body.all(VariableTree.class, body.method).filter(it -> body.isInScope(it, statement)).collect(Collectors.toList());
        declaredNames = body.all(VariableTree.class, statement).map(it -> it.getName().toString()).collect(Collectors.toSet());

        Set<String> thrown = checkedExceptions(statement, null);
        List<Tree> tryBlocks = body.ancestors(statement).filter(it -> !thrown.isEmpty() && isTryBlock(it)).collect(Collectors.toList());
        neededAncestors = Stream.concat(flow.outerTargets(statement), tryBlocks.stream()).collect(Collectors.toList());
        boolean isFixed = hasGuard() || usedLocals.stream().anyMatch(it -> isBlank(it) && body.isWritten(it, statement));
        isMovable = !isFixed && !(statement instanceof VariableTree || statement instanceof ClassTree);
        isReplaceable = !isFixed
                && !declaresWhatIsUsedLater()
                && flow.outerTargets(statement).noneMatch(Flow::isEndlessLoop)
                // javac rejects a catch of a checked exception that nothing throws.
                && tryBlocks.stream().allMatch(block -> checkedExceptions(block, statement).containsAll(thrown));
    }

    public boolean isRemovable() {
        return isReplaceable && (canCompleteNormally || !isNeededJump());
    }

    public boolean fitsBefore(StatementRules other) {
        return canCompleteNormally && fitsAt(other);
    }

    public boolean fitsInPlaceOf(StatementRules other) {
        return fitsAt(other) && (canCompleteNormally ? other.isRemovable() : other.isReplaceable && other.mayBecomeJump());
    }

    private boolean fitsAt(StatementRules place) {
        // Whatever is in scope and has a value at this statement also has one later in the same block.
        boolean isLaterInBlock = body.start(statement) <= body.start(place.statement)
                && body.contains(body.parent(statement), place.statement);
        return isMovable
                && function == place.function
                && (isLaterInBlock || usedLocals.stream().allMatch(it -> !isBlank(it) && place.localsInScope.contains(it)))
                && place.localsInScope.stream().noneMatch(it -> declaredNames.contains(it.getName().toString()))
                && neededAncestors.stream().allMatch(it -> it != place.statement && body.contains(it, place.statement));
    }

    /** Whether the method would lack a return, or a variable its value, if control went on after this statement. */
    private boolean isNeededJump() {
        boolean isVoid = function == body.method && body.type(body.method.getReturnType()).getKind() == TypeKind.VOID;
        Stream<Tree> around = body.ancestors(statement).takeWhile(it -> it != function).filter(StatementTree.class::isInstance);
        return localsInScope.stream().anyMatch(this::isBlank) || !isVoid && around.noneMatch(flow::canCompleteNormally);
    }

    /** Whether a return or break could stand here, and leave no other statement unreachable. */
    private boolean mayBecomeJump() {
        List<? extends StatementTree> siblings = body.siblings(statement);
        Tree owner = body.parent(body.parent(statement));
        boolean isOptional = owner instanceof IfTree ? ((IfTree) owner).getElseStatement() == null : Flow.isLoop(owner);
        return siblings.get(siblings.size() - 1) == statement
                && (!canCompleteNormally || isOptional && owner.getKind() != Tree.Kind.DO_WHILE_LOOP);
    }

    /** A guard is a throw, an assert, a synchronized block, a try with resources, or a call such as {@code close}. */
    private boolean hasGuard() {
        Set<Tree.Kind> kinds = Set.of(Tree.Kind.THROW, Tree.Kind.ASSERT, Tree.Kind.SYNCHRONIZED);
        return body.all(Tree.class, statement).anyMatch(it -> kinds.contains(it.getKind()))
                || body.all(TryTree.class, statement).anyMatch(it -> !it.getResources().isEmpty())
                || Call.all(body, statement).anyMatch(Call::isGuard);
    }

    private boolean declaresWhatIsUsedLater() {
        return body.sharesDeclaration(statement)
                || statement instanceof ClassTree
                || body.all(VariableTree.class, statement)
                        .anyMatch(it -> body.uses(it, body.method).size() > body.uses(it, statement).size());
    }

    /** A local variable that is declared without a value. */
    private boolean isBlank(VariableTree variable) {
        return variable.getInitializer() == null
                && body.element(variable).getKind() == ElementKind.LOCAL_VARIABLE
                && !(body.parent(variable) instanceof EnhancedForLoopTree);
    }

    private boolean isTryBlock(Tree tree) {
        return tree instanceof BlockTree && body.parent(tree) instanceof TryTree && ((TryTree) body.parent(tree)).getBlock() == tree;
    }

    /** What the calls in {@code root} may throw, other than those in {@code leftOut}. */
    private Set<String> checkedExceptions(Tree root, Tree leftOut) {
        return body.all(ExpressionTree.class, root)
                .filter(it -> (it instanceof MethodInvocationTree || it instanceof NewClassTree) && !body.contains(leftOut, it))
                .map(body::element)
                .filter(ExecutableElement.class::isInstance)
                .flatMap(it -> ((ExecutableElement) it).getThrownTypes().stream())
                .filter(it -> !body.isA(it, "java.lang.RuntimeException") && !body.isA(it, "java.lang.Error"))
                .map(Object::toString)
                .collect(Collectors.toSet());
    }
}
