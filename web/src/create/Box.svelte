<!-- A labelled box for one value of a launch. -->
<script lang="ts">
  import { textOf, valueOf } from './typed';

  interface Props {
    label: string;
    /** What assistive technology calls it, where the label alone would be ambiguous. */
    name?: string;
    value: unknown;
    placeholder?: string;
    read?: (text: string) => unknown;
    onchange: (value: unknown) => void;
  }
  const { label, name = label, value, placeholder, read = valueOf, onchange }: Props = $props();
  // svelte-ignore state_referenced_locally (Rewriting the text as it is typed would turn `1.` into `1`.)
  const first = textOf(value);
</script>

<label class="field grow">
  {label}
  <input
    class="mono"
    aria-label={name}
    value={first}
    {placeholder}
    spellcheck="false"
    oninput={(event) => onchange(read(event.currentTarget.value))}
  />
</label>
