package greentest.edits;

import com.sun.source.tree.BlockTree;
import com.sun.source.tree.BreakTree;
import com.sun.source.tree.CaseTree;
import com.sun.source.tree.ContinueTree;
import com.sun.source.tree.DoWhileLoopTree;
import com.sun.source.tree.ForLoopTree;
import com.sun.source.tree.IfTree;
import com.sun.source.tree.LabeledStatementTree;
import com.sun.source.tree.StatementTree;
import com.sun.source.tree.SwitchTree;
import com.sun.source.tree.SynchronizedTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.TryTree;
import com.sun.source.tree.WhileLoopTree;
import java.util.List;
import java.util.stream.Stream;
import javax.lang.model.element.Name;

/**
 * The flow of control in a method, by the rules for unreachable statements in the Java Language Specification. javac
 * has no public interface to its own analysis. Kinds of tree that are newer than JDK 11 are known by their names.
 */
final class Flow {
    private final MethodBody body;

    Flow(MethodBody body) {
        this.body = body;
    }

    static boolean isLoop(Tree tree) {
        return tree.getKind().name().endsWith("_LOOP");
    }

    /** Whether the statement after this one can be reached. */
    boolean canCompleteNormally(Tree statement) {
        switch (statement.getKind()) {
            case RETURN:
            case THROW:
            case BREAK:
            case CONTINUE:
                return false;
            case BLOCK:
                return canCompleteNormally(((BlockTree) statement).getStatements());
            case SYNCHRONIZED:
                return canCompleteNormally(((SynchronizedTree) statement).getBlock());
            case LABELED_STATEMENT:
                return canCompleteNormally(((LabeledStatementTree) statement).getStatement()) || hasBreak(statement);
            case IF:
                IfTree choice = (IfTree) statement;
                return choice.getElseStatement() == null
                        || canCompleteNormally(choice.getThenStatement())
                        || canCompleteNormally(choice.getElseStatement());
            case TRY:
                TryTree attempt = (TryTree) statement;
                return canCompleteNormally(attempt.getBlock())
                        || attempt.getCatches().stream().anyMatch(it -> canCompleteNormally(it.getBlock()));
            case SWITCH:
                return canCompleteNormally((SwitchTree) statement);
            default:
                return !statement.getKind().name().equals("YIELD") && (!isEndlessLoop(statement) || hasBreak(statement));
        }
    }

    private boolean canCompleteNormally(List<? extends StatementTree> statements) {
        return statements == null || statements.isEmpty() || canCompleteNormally(statements.get(statements.size() - 1));
    }

    private boolean canCompleteNormally(SwitchTree choice) {
        List<? extends CaseTree> cases = choice.getCases();
        return cases.stream().noneMatch(it -> body.source.startsWith("default", body.start(it)))
                || canCompleteNormally(cases.get(cases.size() - 1).getStatements())
                || hasBreak(choice);
    }

    static boolean isEndlessLoop(Tree tree) {
        switch (tree.getKind()) {
            case WHILE_LOOP:
                return isTrue(((WhileLoopTree) tree).getCondition());
            case DO_WHILE_LOOP:
                return isTrue(((DoWhileLoopTree) tree).getCondition());
            case FOR_LOOP:
                return isTrue(((ForLoopTree) tree).getCondition());
            default:
                return false;
        }
    }

    private static boolean isTrue(Tree condition) {
        return condition == null || condition.toString().matches("\\(?true\\)?");
    }

    private boolean hasBreak(Tree statement) {
        return body.all(BreakTree.class, statement).anyMatch(it -> target(it) == statement);
    }

    /** The loops, switches and labels around {@code statement} that a break, continue or yield in it refers to. */
    Stream<Tree> outerTargets(Tree statement) {
        return body.all(StatementTree.class, statement)
                .map(this::target)
                .filter(target -> target != null && !body.contains(statement, target));
    }

    /** Null if the statement is no break, continue or yield. */
    private Tree target(StatementTree jump) {
        if (jump instanceof BreakTree) {
            Name label = ((BreakTree) jump).getLabel();
            return body.enclosing(jump, it -> label == null ? isLoop(it) || it instanceof SwitchTree : hasLabel(it, label));
        }
        if (jump instanceof ContinueTree) {
            Name label = ((ContinueTree) jump).getLabel();
            return body.enclosing(jump, it -> label == null ? isLoop(it) : hasLabel(it, label));
        }
        boolean isYield = jump.getKind().name().equals("YIELD");
        return isYield ? body.enclosing(jump, it -> it.getKind().name().equals("SWITCH_EXPRESSION")) : null;
    }

    private static boolean hasLabel(Tree tree, Name label) {
        return tree instanceof LabeledStatementTree && ((LabeledStatementTree) tree).getLabel().equals(label);
    }
}
