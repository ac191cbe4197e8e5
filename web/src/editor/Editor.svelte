<!-- CodeMirror over one text. Mount another for another file. -->
<script lang="ts">
  import { defaultKeymap, history, historyKeymap } from '@codemirror/commands';
  import { bracketMatching, indentUnit, syntaxHighlighting } from '@codemirror/language';
  import { setDiagnostics } from '@codemirror/lint';
  import { searchKeymap } from '@codemirror/search';
  import { Compartment, EditorState, Transaction, type Extension } from '@codemirror/state';
  import { EditorView, keymap, lineNumbers } from '@codemirror/view';
  import { onMount } from 'svelte';
  import type { Diagnostic } from '../api/types';
  import { clamp } from '../lib/shape';
  import './editor.css';
  import { highlighter, languageOf } from './language';

  interface Props {
    label: string;
    text: string;
    isEditable: boolean;
    isPython?: boolean;
    /** Gutters included. */
    extensions?: Extension;
    diagnostics?: Diagnostic[];
    onchange: (text: string) => void;
    view?: EditorView;
  }
  let {
    label,
    text,
    isEditable,
    isPython = false,
    extensions = lineNumbers(),
    diagnostics = [],
    onchange,
    view = $bindable(),
  }: Props = $props();

  const changing = new Compartment();
  let parent: HTMLElement;
  let shown = '';

  /** Puts the caret at the end of a line, ready for typing. */
  export function typeAt(line: number): void {
    const anchor = view?.state.doc.line(clamp(line, 1, view.state.doc.lines)).to ?? 0;
    view?.dispatch({ selection: { anchor }, scrollIntoView: true });
    view?.focus();
  }

  onMount(() => {
    shown = text;
    const created = new EditorView({
      parent,
      doc: text,
      extensions: [
        changing.of([]),
        languageOf(isPython),
        syntaxHighlighting(highlighter),
        history(),
        indentUnit.of('    '),
        // Ctrl+Enter runs the kernel, which is the page's business.
        keymap.of([{ key: 'Mod-Enter', run: () => true }, ...defaultKeymap, ...historyKeymap, ...searchKeymap]),
        EditorView.contentAttributes.of({ 'aria-label': label, tabindex: '0' }),
        EditorView.updateListener.of(({ docChanged, state, transactions }) => {
          const isOurs = transactions.some((transaction) => transaction.annotation(Transaction.remote));
          if (docChanged && !isOurs) onchange((shown = state.doc.toString()));
        }),
      ],
    });
    view = created;
    return () => created.destroy();
  });

  $effect(() => {
    // Read-only text takes no input, so letters stay free for stepping.
    const mode = isEditable
      ? bracketMatching()
      : [EditorState.readOnly.of(true), EditorView.contentAttributes.of({ inputmode: 'none' })];
    view?.dispatch({ effects: changing.reconfigure([extensions, mode]) });
  });

  $effect(() => {
    if (text === shown || !view) return;
    shown = text;
    const changes = { from: 0, to: view.state.doc.length, insert: text };
    view.dispatch({ changes, annotations: Transaction.remote.of(true) });
  });

  $effect(() => {
    if (!view) return;
    const { doc } = view.state;
    const marks = diagnostics.map(({ line, severity, message }) => {
      const { from, to, text } = doc.line(clamp(line, 1, doc.lines));
      return {
        from: from + Math.max(0, text.search(/\S/)),
        to,
        message,
        severity: severity === 'error' ? ('error' as const) : ('warning' as const),
      };
    });
    view.dispatch(setDiagnostics(view.state, marks));
  });
</script>

<div class="editor fill" bind:this={parent}></div>
