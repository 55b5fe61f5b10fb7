// Spells decibans by the rules of wording.py, which the page gives as SPELLING.

function signed(decibans) {
  const digits = SPELLING.decimals.find(([upTo]) => Math.abs(decibans) <= upTo)?.[1] ?? 0;
  const size = Math.abs(decibans).toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  return (decibans < 0 && /[1-9]/.test(size) ? "-" : "+") + size;
}

function odds(decibans) {
  const power = Math.abs(decibans) / 10;
  const size =
    power < SPELLING.powersFrom
      ? (10 ** power).toLocaleString("en", { maximumSignificantDigits: SPELLING.figures })
      : `10${String(Math.round(power)).replace(/\d/g, (digit) => SPELLING.superscripts[digit])}`;
  return decibans >= 0 ? `${size} to 1` : `1 to ${size}`;
}
