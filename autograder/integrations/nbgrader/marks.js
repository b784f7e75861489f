// Lets a mark be typed with a decimal comma. A browser's number field drops the comma, so that 0,5
// is saved as 5. So the fields become text, which is read here before the formgrader saves it.
document.addEventListener("DOMContentLoaded", () => {
  for (const field of document.querySelectorAll("input.score, input.extra-credit")) {
    field.type = "text";
    field.inputMode = "decimal";
    let lastValue = "";
    field.addEventListener("focus", () => (lastValue = field.value));
    field.addEventListener("change", (event) => {
      const typed = field.value;
      const mark = typed.trim().replace(",", ".");
      if (/^(-?(\d+\.?\d*|\.\d+))?$/.test(mark)) {
        field.value = lastValue = mark;
      } else {
        field.value = lastValue;
        event.stopPropagation();
        alert(`"${typed}" is not a number, and was not saved.`);
      }
    });
  }
});
