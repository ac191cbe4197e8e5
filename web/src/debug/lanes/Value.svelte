<!-- One cell: its value, or the reason that it has none. -->
<script lang="ts">
  import { briefly, isNonFinite } from './values';

  interface Props {
    value: unknown;
    text: string;
    /** What it was before, if that differs. */
    was?: string;
    /** What it should be, if that differs. */
    expected?: string;
    isOutlier?: boolean;
    isUnordered?: boolean;
  }
  const { value, text, was, expected, isOutlier = false, isUnordered = false }: Props = $props();
  const notes = $derived([
    text,
    was !== undefined && `was ${was}`,
    expected !== undefined && `expected ${expected}`,
    isOutlier && 'far from the other threads’ values',
    isUnordered && 'another thread writes this, with nothing to order the two',
  ]);
</script>

<span
  class={[
    'value clip',
    {
      reason: value === null,
      alarm: isNonFinite(value),
      wrong: expected !== undefined,
      changed: was !== undefined,
      outlier: isOutlier,
      unordered: isUnordered,
    },
  ]}
  title={notes.filter(Boolean).join('\n')}
>
  {briefly(text)}
</span>

<style>
  .value {
    flex: 1;
    padding: 0 8px;
    line-height: 22px;
    text-align: right;
  }
  .changed {
    background: var(--changed-soft);
    color: var(--changed);
    box-shadow: inset 2px 0 var(--changed);
  }
  .outlier,
  .unordered {
    background: var(--warning-soft);
    color: var(--warning);
  }
  .outlier {
    font-weight: 700;
  }
  .unordered::before {
    content: var(--unordered-mark, '⇄');
    float: left;
    margin-right: 4px;
    font: 600 9px/22px var(--sans);
    letter-spacing: 0.04em;
    text-transform: uppercase;
  }
  .wrong {
    text-decoration: underline wavy;
    text-underline-offset: 3px;
  }
  .alarm,
  .wrong {
    background: var(--error-soft);
    color: var(--error);
    font-weight: 700;
  }
</style>
